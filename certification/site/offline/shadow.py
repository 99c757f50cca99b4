"""`rejudge shadow`: play a candidate against live traces. Its answers reach no user."""

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from time import sleep
from typing import NoReturn

from certification.site.agent_options import add_agent_arguments, count, run_agent
from certification.site.server_options import Server, Unreachable, add_server_arguments
from evaluations.errors import Refused
from evaluations.evidence.files import Source
from evaluations.evidence.readers import read_recordings
from replays.agents.gate.posting import SHADOW_BATCH, posted_runs
from replays.agents.playback.notes import Notes


def main(arguments: list[str]) -> int:
    options = _parser().parse_args(arguments)
    if options.trials > 1:
        raise Refused("Shadow mode plays each trace once. Leave out --trials.")
    server = Server.named_in(options)
    try:
        if options.follow:
            _follow(server, options)
        played = _catch_up(server, options)
        summary = server.read(f"{server.agent}/shadow", "traces", release=options.release)
    except Unreachable as outage:
        print(outage, file=sys.stderr)
        return 3
    lines = [f"Played {played:,} new traces."]
    if summary["traces"]:
        lines += [
            "Of {traces:,} so far, {worse_traces:,} got worse and {better_traces:,} better. "
            "{unplayable_traces:,} could not be played in full.".format_map(summary),
            f"{server.url}{summary['path']}",
        ]
    print(json.dumps({"played": played} | summary, indent=2) if options.json else "\n".join(lines))
    return 0


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="rejudge shadow", description=__doc__.partition(": ")[2])
    parser.add_argument("--follow", action="store_true", help="keep playing traces as they arrive")
    numbers = {
        "--percent": (None, "the share of traces to play (default: 100, or 10 with --follow)"),
        "--hours": (24, "how far back to look (default: 24)"),
        "--limit": (200, "the most traces to play in one round (default: 200)"),
        "--interval": (60, "seconds between rounds, with --follow (default: 60)"),
    }
    for option, (default, purpose) in numbers.items():
        parser.add_argument(option, type=count, default=default, metavar="N", help=purpose)
    parser.add_argument("--tools", type=Path, metavar="FILE", help="a --model's tool schemas")
    parser.add_argument("--json", action="store_true", help="print one JSON value")
    parser.set_defaults(rules=None)
    add_server_arguments(parser, required=True)
    add_agent_arguments(parser)
    return parser


def _follow(server: Server, options: Namespace) -> NoReturn:
    while True:
        try:
            if played := _catch_up(server, options):
                print(f"Played {played:,} new traces.", file=sys.stderr)
        except Unreachable as outage:
            print(f"{outage} Trying again in {options.interval} s.", file=sys.stderr)
        sleep(options.interval)


def _catch_up(server: Server, options: Namespace) -> int:
    """The server remembers what was played, so a round that is cut short loses one batch."""
    rules, path = server.rules(options), f"{server.agent}/shadow"
    query = {
        "release": options.release,
        "percent": options.percent or (10 if options.follow else 100),
        "hours": options.hours,
    }
    tried = kept = 0
    while (most := min(SHADOW_BATCH, options.limit - tried)) > 0:
        batch = server.download(f"{path}/traces.jsonl", most=most, **query)
        if not batch.data:
            break
        live = read_recordings(Source("traces.jsonl", batch.data))
        played = run_agent(options, live, rules)
        obstacles = [(Notes.of(run) or Notes()).obstacle for run in played]
        if all(obstacles):
            # Posted, an outage would use these traces up.
            raise Unreachable(f"The candidate could not be reached. {obstacles[0]}")
        posted = posted_runs(live, played) | {"release": options.release}
        kept += server.post(path, posted, "kept")["kept"]
        tried += len(live)
    return kept

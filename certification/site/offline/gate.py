"""`rejudge gate`: compare a candidate's runs with a baseline's, with or without a server."""

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from certification.site.agent_options import add_agent_arguments, run_agent
from certification.site.file_options import (
    add_panel_arguments,
    add_rules_arguments,
    panel_from,
    rules_from,
    write_file,
)
from certification.site.server_options import Server, Unreachable, add_server_arguments
from evaluations.errors import BadFile, Refused
from evaluations.evidence.files import Source
from evaluations.evidence.readers import read_recordings
from evaluations.evidence.trajectory import Recording
from evaluations.scoring.layers import Rules
from evaluations.scoring.layers.own_checks import OwnChecks
from replays.agents.gate import Decision, Settings, Verdict, reports, sides
from replays.agents.gate.deciding import decide
from replays.agents.gate.posting import posted_result
lazy from replays.agents.gate.settings_file import read_settings

EXIT_STATUS = {Verdict.PASS: 0, Verdict.REGRESSION: 1, Verdict.INCONCLUSIVE: 3}


class _NoCases(Exception):
    pass


def main(arguments: list[str]) -> int:
    options = _parser().parse_args(arguments)
    _check_sides(options)
    settings, server = _settings(options), Server.named_in(options) if options.server else None
    try:
        scorers = _scorers(options, server.rules(options) if server else rules_from(options))
        version, cases = _dataset(options, server)
    except (Unreachable, _NoCases) as cause:
        return _report(options, Decision("", 0, [], [str(cause)], {}))

    baseline = _read(options.baseline) if options.baseline else cases
    runs: sides.Side = (
        _read(options.candidate) if options.candidate else run_agent(options, cases, scorers.rules)
    )
    decision, scores = decide(baseline, runs, scorers, settings)
    if options.save:
        write_file(options.save, sides.saved(scores))
    status = _report(options, decision)
    if server:
        # The server already has its own dataset's recordings.
        posted = posted_result(
            decision, () if version and baseline is cases else baseline, runs, scores
        )
        _post(server, posted | {"release": options.release, "dataset_version": version})
    return status


def _check_sides(options: Namespace) -> None:
    has_files = options.baseline and options.candidate and not options.dataset
    has_dataset = (options.dataset or options.server) and not options.candidate
    if not (has_files or has_dataset):
        raise Refused(
            "Give --baseline and --candidate, or an agent with a --dataset or a --server."
        )
    if options.candidate and (options.agent or options.endpoint or options.model):
        raise Refused("Give the --candidate's runs or an agent to run, and not both.")
    if bool(options.server) != bool(options.release):
        raise Refused("Give --server URL together with the --release NAME to record there.")
    if options.dataset_version is not None and (options.dataset or options.candidate):
        raise Refused("--dataset-version chooses among a server's versions, and not among files.")


def _dataset(options: Namespace, server: Server | None) -> tuple[int | None, list[Recording]]:
    """The cases to play, with their version if they are the server's."""
    if options.dataset:
        return None, read_recordings(Source.at(options.dataset))
    if options.candidate or not server:
        return None, []
    query = {} if options.dataset_version is None else {"version": options.dataset_version}
    about = server.read(f"{server.agent}/dataset", "version", "cases", **query)
    if not about["cases"]:
        raise _NoCases("The server's dataset has no cases yet. Promote some traces.")
    file = server.download(f"{server.agent}/dataset/v{about['version']}.jsonl")
    try:
        if len(cases := read_recordings(file)) == about["cases"]:
            return about["version"], cases
    except BadFile as error:
        raise Unreachable(f"The dataset did not arrive whole. {error}") from error
    raise Unreachable("The dataset did not arrive whole.")


def _report(options: Namespace, decision: Decision) -> int:
    if options.junit:
        write_file(options.junit, reports.as_junit(decision))
    if options.markdown:
        write_file(options.markdown, reports.as_markdown(decision))
    said = json.dumps(decision.document(), indent=2) if options.json else reports.as_text(decision)
    print(said, flush=True)
    return EXIT_STATUS[decision.verdict]


def _post(server: Server, result: dict[str, Any]) -> None:
    """Last of all, and whatever comes of it, the verdict and the reports stand."""
    try:
        path = server.post(f"{server.agent}/gate-results", result, "path")["path"]
        print(f"Recorded at {server.url}{path}", file=sys.stderr)
    except Refused as refusal:
        print(f"The result was not recorded. {refusal}", file=sys.stderr)


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="rejudge gate",
        description="Compare a candidate's runs with a baseline's, dimension by dimension.",
        epilog="Exits 0 on a pass, 1 on a regression, 2 on bad input and 3 if inconclusive.",
    )
    for side in ("baseline", "candidate"):
        parser.add_argument(
            f"--{side}",
            action="extend",
            nargs="+",
            type=Path,
            metavar="FILE",
            help=f"the {side}'s runs, or saved scores. Several files are repeated trials",
        )
    files = {
        "--dataset": "cases for the agent to play, which are also the default baseline",
        "--config": "floors and pinned cases, in YAML",
        "--checks": "a Python file, whose check_* functions are run and reported apart",
        "--junit": "write JUnit XML here",
        "--markdown": "write a Markdown summary here",
        "--save": "write the candidate's scores here, to serve as a later baseline",
    }
    for option, purpose in files.items():
        parser.add_argument(option, type=Path, metavar="FILE", help=purpose)
    add_panel_arguments(parser, "also have this panel judge every run")
    parser.add_argument("--json", action="store_true", help="print one JSON value")
    add_rules_arguments(parser)
    add_server_arguments(parser)
    parser.add_argument(
        "--dataset-version", type=int, metavar="N", help="of the server's (default: the latest)"
    )
    add_agent_arguments(parser)
    return parser


def _settings(options: Namespace) -> Settings:
    if not options.config:
        return Settings()
    return read_settings(Source.at(options.config))


def _scorers(options: Namespace, rules: Rules) -> sides.Scorers:
    panel = panel_from(options)
    return sides.Scorers(rules, OwnChecks.at(options.checks) if options.checks else None, panel)


def _read(paths: list[Path]) -> sides.Side:
    return [run for path in paths for run in sides.read_side(Source.at(path))]

"""`rejudge answer`: have an agent answer a suite's inputs with its live tools, as evidence."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from certification.site.agent_options import add_agent_arguments, run_agent
from certification.site.file_options import write_recordings
from certification.site.server_options import Server, add_server_arguments
from evaluations.errors import BadFile, Place, Refused
from evaluations.evidence.files import Record, Source, read_records
from evaluations.evidence.trajectory import Kind, Recording, Trajectory, turn
from evaluations.names import slug_for
from evaluations.scoring.layers.rules import DEFAULT_RULES
from replays.agents.playback.notes import Notes


def main(arguments: list[str]) -> int:
    options = _parser().parse_args(arguments)
    if bool(options.server) != bool(options.suite) or bool(options.server) == bool(options.file):
        raise Refused("Give a file of inputs, or a --server and the --suite to submit to.")
    if options.file and not options.output:
        raise Refused("Give --output FILE.")
    server = Server.named_in(options) if options.server else None
    if server:
        suite = slug_for(options.suite)
        # Found now, so that a token for several agents is refused before any has answered.
        submissions = f"{server.agent}/submissions"
        inputs = server.download(f"suites/{quote(suite)}/inputs.jsonl")
    else:
        inputs = Source.at(options.file)
    output = options.output or Path(f"{suite}-evidence.jsonl")

    count, failed = _answer(options, inputs, output)
    result: dict[str, Any] = {"cases": count, "failed": failed}
    lines = [f"Wrote {count} cases to {output}."]
    lines += [f"The agent failed on {case}. {failure}" for case, failure in failed.items()]
    if server:
        try:
            if failed and not options.submit_failures:
                raise Refused("Failed cases score 0. To submit them, give --submit-failures.")
            fields = {"suite": suite} | ({"version": options.release} if options.release else {})
            evidence = Source("evidence.jsonl", Source.at(output).unpacked())
            result["run"] = server.upload(submissions, evidence, "id", **fields)
        except Refused as refusal:
            raise Refused("\n".join([*lines, f"No submission was confirmed. {refusal}"])) from None
        address = f"{server.url}/console/{server.agent}/runs/{result['run']['id']}/"
        lines.append(f"Submitted. Follow it at {address}")
    print(json.dumps(result) if options.json else "\n".join(lines))
    return 0


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="rejudge answer", description=__doc__.partition(": ")[2])
    parser.add_argument(
        "file", nargs="?", type=Path, help="the inputs: `case` (or `id`) and `input`"
    )
    parser.add_argument("--output", type=Path, metavar="FILE", help="the evidence, in JSON Lines")
    parser.add_argument("--suite", help="take the inputs from --server, and submit the evidence")
    parser.add_argument(
        "--submit-failures", action="store_true", help="even if the agent hung or crashed"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON value")
    parser.set_defaults(tools=None)
    add_server_arguments(parser)
    add_agent_arguments(parser)
    return parser


def _answer(options: Namespace, inputs: Source, output: Path) -> tuple[int, dict[str, str]]:
    """How many cases there were, and how the agent failed on any."""
    questions = [_question(record) for record in read_records(inputs, columns=["input"])]
    played = run_agent(options, questions, DEFAULT_RULES, live=True)
    notes = {recording.case: Notes.of(recording) or Notes() for recording in played}
    if blocked := next(((case, n.obstacle) for case, n in notes.items() if n.obstacle), None):
        # Saved as it is, an outage would be scored as the agent's own silence.
        raise Refused(f"The agent could not be reached for case {blocked[0]}. {blocked[1]}")
    write_recordings(output, (replace(recording, annex={}) for recording in played))
    return len(played), {case: note.failure for case, note in notes.items() if note.failure}


def _question(record: Record) -> Recording:
    case = record.identifier("case" if "case" in record.fields else "id")
    asked = turn(Kind.USER, record.text("input"))
    if not asked:
        raise BadFile(record.place, '"input" is missing or empty.')
    return Recording(case, Trajectory(tuple(asked)), Place(case))

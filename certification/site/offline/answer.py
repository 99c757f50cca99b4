"""`rejudge answer`: have an agent answer a suite's inputs with its live tools, as evidence."""

import json
from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path

from certification.site.agent_options import add_agent_arguments, run_agent
from certification.site.file_options import write_recordings
from evaluations.errors import BadFile, Place, Refused
from evaluations.evidence.files import Record, Source, read_records
from evaluations.evidence.trajectory import Kind, Recording, Trajectory, turn
from evaluations.scoring.layers.rules import DEFAULT_RULES
from replays.agents.playback.notes import Notes


def main(arguments: list[str]) -> int:
    parser = ArgumentParser(prog="rejudge answer", description=__doc__.partition(": ")[2])
    parser.add_argument("file", type=Path, help="the inputs: `case` (or `id`) and `input`")
    parser.add_argument("--output", type=Path, required=True, metavar="FILE", help="JSON Lines")
    parser.add_argument("--json", action="store_true", help="print one JSON value")
    parser.set_defaults(tools=None)
    add_agent_arguments(parser)
    options = parser.parse_args(arguments)

    questions = [_question(r) for r in read_records(Source.at(options.file), columns=["input"])]
    played = run_agent(options, questions, DEFAULT_RULES, live=True)
    notes = {recording.case: Notes.of(recording) or Notes() for recording in played}
    if blocked := next(((case, n.obstacle) for case, n in notes.items() if n.obstacle), None):
        # Saved as it is, an outage would be scored as the agent's own silence.
        raise Refused(f"The agent could not be reached for case {blocked[0]}. {blocked[1]}")
    write_recordings(options.output, (replace(recording, annex={}) for recording in played))

    failed = {case: note.failure for case, note in notes.items() if note.failure}
    lines = [f"Wrote {len(played)} cases to {options.output}."]
    lines += [f"The agent failed on {case}. {failure}" for case, failure in failed.items()]
    print(
        json.dumps({"cases": len(played), "failed": failed}) if options.json else "\n".join(lines)
    )
    return 0


def _question(record: Record) -> Recording:
    case = record.identifier("case" if "case" in record.fields else "id")
    asked = turn(Kind.USER, record.text("input"))
    if not asked:
        raise BadFile(record.place, '"input" is missing or empty.')
    return Recording(case, Trajectory(tuple(asked)), Place(case))

"""`rejudge play`: run an agent through recorded conversations, and save what it did."""

import json
from argparse import ArgumentParser
from dataclasses import asdict
from pathlib import Path
from typing import Any

from certification.site.agent_options import add_agent_arguments, run_agent
from certification.site.file_options import add_rules_arguments, rules_from, write_recordings
from evaluations.evidence.files import Source
from evaluations.evidence.readers import read_recordings
from evaluations.evidence.trajectory import Recording
from evaluations.scoring.layers.findings import OUTCOME, one_line
from evaluations.scoring.layers.rules import Rules
from replays.agents.playback.notes import Notes
from replays.agents.playback.scoring import score_case


def main(arguments: list[str]) -> int:
    parser = ArgumentParser(prog="rejudge play", description=__doc__.partition(": ")[2])
    parser.add_argument("file", type=Path, help="a dataset, or recorded runs in any format")
    parser.add_argument("--output", type=Path, metavar="FILE", help="save the runs, for `gate`")
    parser.add_argument("--json", action="store_true", help="print one JSON value")
    add_rules_arguments(parser)
    add_agent_arguments(parser)
    options = parser.parse_args(arguments)

    rules = rules_from(options)
    played = run_agent(options, read_recordings(Source.at(options.file)), rules)
    if options.output:
        write_recordings(options.output, played)
    rows = [_summary(recording, rules) for recording in played]
    print(json.dumps(rows, indent=2) if options.json else "\n".join(map(_describe, rows)))
    return 0


def _summary(recording: Recording, rules: Rules) -> dict[str, Any]:
    scored, notes = score_case(recording, rules), Notes.of(recording) or Notes()
    outcome = scored.dimensions[OUTCOME]
    return {
        "case": recording.case,
        "outcome": "unplayable" if scored.unplayable else outcome.status,
        "reason": scored.unplayable or " ".join(f.message for f in outcome.findings[:3]),
        "divergences": [asdict(divergence) for divergence in notes.divergences],
    }


def _describe(row: dict[str, Any]) -> str:
    lines = [f"{row['case']}: {row['outcome'].replace('_', ' ')}. {row['reason']}".strip()]
    for divergence in row["divergences"]:
        answer = divergence["answered_by"] or "nothing, so the turn ended"
        lines.append(
            f"  step {divergence['step'] + 1}: {divergence['tool']} diverged, answered by {answer}"
        )
    return "\n".join(one_line(line, 500) for line in lines)

"""`rejudge diagnose FILE`: the ranked causes of each failed run, with no server."""

import json
import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from certification.site.file_options import (
    add_panel_arguments,
    add_rules_arguments,
    panel_from,
    rules_from,
)
from evaluations.errors import Refused, listed
from evaluations.evidence.files import Source
from evaluations.evidence.readers import read_recordings
from evaluations.evidence.trajectory import Recording
from evaluations.scoring.layers import Rules
from evaluations.scoring.layers.findings import one_line
from evaluations.scoring.layers.run import Run
from replays.diagnosis.causes.batch import Diagnosis, diagnose_all
lazy from replays.diagnosis.causes.judges import reviewed


def main(arguments: list[str]) -> int:
    options = _parser().parse_args(arguments)
    rules, panel = rules_from(options), panel_from(options)
    recordings = read_recordings(Source.at(options.file))
    baseline = [run for path in options.baseline for run in read_recordings(Source.at(path))]
    cases = dict.fromkeys(recording.case for recording in recordings)
    if options.case is not None and options.case not in cases:
        raise Refused(f'{options.file} has no case "{options.case}". It has {listed(cases)}.')
    diagnoses = [
        diagnosis
        for diagnosis in diagnose_all(recordings, rules, baseline)
        if options.case in (None, diagnosis.recording.case)
    ]
    if panel:
        diagnoses = reviewed(diagnoses, panel)
    for line in _guesses(recordings, rules):
        print(one_line(line, 2000), file=sys.stderr)
    if options.json:
        output = json.dumps([diagnosis.document() for diagnosis in diagnoses], indent=2)
    else:
        total = sum(options.case in (None, recording.case) for recording in recordings)
        lines = [f"Failed runs: {len(diagnoses):,} of {total:,}."]
        lines += [line for diagnosis in diagnoses for line in _lines(diagnosis)]
        # A trace is somebody else's text, and must not drive the terminal.
        output = "\n".join(one_line(line, 1000) for line in lines)
    with suppress(BrokenPipeError):  # piped to `head`
        sys.stdout.buffer.write(output.encode() + b"\n")
        sys.stdout.buffer.flush()
    return 0


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="rejudge diagnose",
        description="Find where each failed run first went wrong, who is to blame, and a fix.",
    )
    parser.add_argument("file", type=Path, help="evidence, traces or benchmark results")
    parser.add_argument("--case", help="diagnose only the runs of this case")
    parser.add_argument(
        "--baseline",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="earlier runs, whose harness and passes are compared. May be repeated",
    )
    add_rules_arguments(parser)
    add_panel_arguments(parser, "also have this panel test the causes")
    parser.add_argument("--json", action="store_true", help="print one JSON value")
    return parser


def _guesses(recordings: list[Recording], rules: Rules) -> Iterator[str]:
    guesses = dict(sorted(g for each in recordings for g in Run(each, rules).guesses.items()))
    for changes_state, verb in ((True, "change state"), (False, "change nothing")):
        if names := [name for name, guess in guesses.items() if guess is changes_state]:
            yield f"Guessed from their names to {verb}: {listed(names, 30)}. Use --tools to say."


def _lines(diagnosis: Diagnosis) -> Iterator[str]:
    yield from ("", f"Case {diagnosis.recording.case} ({diagnosis.recording.place})")
    for rank, cause in enumerate(diagnosis.causes, 1):
        judge = f", says {cause.judge}" if cause.judge else ""
        yield f"  {rank}. Message {cause.message}: {cause.component}, {cause.layer}{judge}"
        yield f"     {cause.summary}"
        if rank == 1:
            yield from (f"     [{q.message}] {' '.join(q.text.split())}" for q in cause.evidence)
        yield f"     Fix ({cause.fix.kind.replace('_', ' ')}): {cause.fix.text}"
    for each in diagnosis.overturned:
        yield f"  Overturned, at message {each.cause.message}: {each.cause.summary} {each.reason}"
    yield from (f"  Note: {note}" for note in diagnosis.notes)

"""`rejudge promote`: add recorded runs to a dataset file, as permanent tests."""

import json
from argparse import ArgumentParser
from collections import Counter
from dataclasses import replace
from pathlib import Path

from certification.site.file_options import add_rules_arguments, rules_from, write_recordings
from evaluations.errors import Place, Refused
from evaluations.evidence.cases import read_expected_calls
from evaluations.evidence.files import Record, Source
from evaluations.evidence.readers import read_recordings
from evaluations.evidence.trajectory import Recording
from evaluations.ledger import canonical
from evaluations.scoring.layers.rules import Rules
from replays.agents.playback.notes import Notes, find_case
from replays.agents.playback.promotion import Likeness, as_case


def main(arguments: list[str]) -> int:
    parser = ArgumentParser(prog="rejudge promote", description=__doc__.partition(": ")[2])
    parser.add_argument("file", type=Path, help="recorded runs, in any format")
    parser.add_argument("--into", type=Path, required=True, metavar="DATASET", help="JSON Lines")
    parser.add_argument("--case", help="only this one, replacing any case with its id")
    parser.add_argument(
        "--expect", metavar="JSON", help='the calls that --case should make: [{"name": ...}]'
    )
    parser.add_argument("--json", action="store_true", help="print one JSON value")
    add_rules_arguments(parser)
    options = parser.parse_args(arguments)
    if options.expect and not options.case:
        raise Refused("--expect is about one run, so name it with --case.")

    rules, runs = rules_from(options), read_recordings(Source.at(options.file))
    dataset = _read_dataset(options.into)
    left_out: Counter[str] = Counter()
    if options.case:
        expected = read_expected_calls(
            Record({"expected_calls": options.expect}, Place("--expect"))
        )
        added = [as_case(_named(find_case(runs, options.case)), rules, expected)]
    else:
        added, left_out = _new_cases(runs, dataset, rules)
    dataset |= {case.case: case for case in added}
    write_recordings(options.into, dataset.values())

    result = {"added": [case.case for case in added], "cases": len(dataset), "left_out": left_out}
    lines = [f"Added {len(added)} to {options.into}, which now has {len(dataset)}."]
    lines += [f"Left out {count}: {why}" for why, count in left_out.items()]
    print(json.dumps(result) if options.json else "\n".join(lines))
    return 0


def _read_dataset(path: Path) -> dict[str, Recording]:
    held = read_recordings(Source.at(path)) if path.exists() and path.stat().st_size else []
    if not all(map(Notes.of, held)):
        raise Refused(f"{path} holds runs and is not a dataset, so it was left as it is.")
    return {case.case: case for case in held}


def _new_cases(
    runs: list[Recording], dataset: dict[str, Recording], rules: Rules
) -> tuple[list[Recording], Counter[str]]:
    """And how many were left out for each reason."""
    likeness = Likeness(dataset.values())
    added: dict[str, Recording] = {}
    left_out: Counter[str] = Counter()
    for run in map(_named, runs):
        if run.gaps:
            left_out[f"incomplete. {run.gaps[0]}"] += 1
        elif run.case in dataset or run.case in added:
            left_out["the id is taken. To replace a case, name it with --case."] += 1
        elif likeness.admits(case := as_case(run, rules)):
            added[case.case] = case
        else:
            left_out["too like another case."] += 1
    return list(added.values()), left_out


def _named(run: Recording) -> Recording:
    """A run's number in its file would clash with that of a run from the next file."""
    if run.has_case_id or "trace_id" in run.annex:
        return run
    return replace(run, case=canonical.digest(run.trajectory.document())[:12])

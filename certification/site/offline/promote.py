"""`rejudge promote`: add recorded runs to a dataset file, as permanent tests."""

import json
from argparse import ArgumentParser
from pathlib import Path

from certification.site.file_options import add_rules_arguments, rules_from, write_recordings
from evaluations.errors import Place, Refused
from evaluations.evidence.cases import read_expected_calls
from evaluations.evidence.files import Record, Source
from evaluations.evidence.readers import read_recordings
from replays.agents.playback.notes import find_case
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
    held = read_recordings(Source.at(options.into)) if options.into.exists() else []
    dataset = {case.case: case for case in held}
    if options.case:
        expected = read_expected_calls(
            Record({"expected_calls": options.expect}, Place("--expect"))
        )
        added = [as_case(find_case(runs, options.case), rules, expected)]
    else:
        likeness, taken, added = Likeness(held), set(dataset), []
        for case in (as_case(run, rules) for run in runs):
            if case.case not in taken and likeness.admits(case):
                taken.add(case.case)
                added.append(case)
    dataset |= {case.case: case for case in added}
    write_recordings(options.into, dataset.values())

    result = {"added": [case.case for case in added], "cases": len(dataset)}
    left_out = "" if options.case else f" {len(runs) - len(added)} were too like other cases."
    said = f"Added {len(added)} to {options.into}, which now has {len(dataset)} cases.{left_out}"
    print(json.dumps(result) if options.json else said)
    return 0

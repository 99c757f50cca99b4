"""`rejudge validate`: try a fix against every case of a dataset, not only the new one."""

import json
from argparse import ArgumentParser
from pathlib import Path

from certification.site.agent_options import add_agent_arguments, run_agent
from certification.site.file_options import add_rules_arguments, rules_from
from evaluations.errors import listed
from evaluations.evidence.files import Source
from evaluations.evidence.readers import read_recordings
from replays.agents.playback.scoring import score_case
from replays.diagnosis.fixes.validation import validate


def main(arguments: list[str]) -> int:
    parser = ArgumentParser(
        prog="rejudge validate",
        description=__doc__.partition(": ")[2],
        epilog="Exits 1 if a case is newly broken, and otherwise 3 if one could not be played.",
    )
    parser.add_argument("file", type=Path, metavar="DATASET")
    parser.add_argument(
        "--baseline", type=Path, metavar="FILE", help="runs before the fix (default: as recorded)"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON value")
    add_rules_arguments(parser)
    add_agent_arguments(parser)
    options = parser.parse_args(arguments)

    rules, cases = rules_from(options), read_recordings(Source.at(options.file))
    baseline = read_recordings(Source.at(options.baseline)) if options.baseline else cases
    after = [score_case(run, rules) for run in run_agent(options, cases, rules)]
    result = validate([score_case(run, rules) for run in baseline], after)
    groups = result.document()
    lines = [
        f"{group.replace('_', ' ').capitalize():14} {len(names):4}  {listed(names)}".rstrip()
        for group, names in groups.items()
    ]
    print(json.dumps(groups, indent=2) if options.json else "\n".join(lines))
    return 1 if result.newly_broken else 3 * any(run.unplayable for run in after)

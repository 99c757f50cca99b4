from argparse import ArgumentParser
from dataclasses import asdict
from pathlib import Path
from typing import Any

from certification.site.commands import RejudgeCommand
from evaluations.evidence.files import Source
from replays.imports.importing import Summary, import_scores
from replays.imports.reading import read_scores


class Command(RejudgeCommand):
    help = "Import past scores. They feed drift estimates, and never count towards a certificate."

    def arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "file",
            type=Path,
            help="CSV or JSON Lines with agent, case, judge and score, "
            "and optionally dimension, evidence and judged_at",
        )
        parser.add_argument("--suite", required=True, help="created if it is new")
        parser.add_argument("--panel", required=True, help="created if it is new")
        parser.add_argument("--scale", required=True, nargs=2, type=float, metavar=("MIN", "MAX"))

    def run(self, **options: Any) -> Any:
        file = read_scores(Source.at(options["file"]), *options["scale"])
        suite, panel = options["suite"], options["panel"]
        return asdict(import_scores(file, suite=suite, panel=panel, track=self.track))

    def describe(self, summary: Any) -> str:
        return str(Summary(**summary))

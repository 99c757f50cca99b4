from argparse import ArgumentParser
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import Progress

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
        console = Console(stderr=True)
        with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
            advance = partial(bar.advance, bar.add_task("Importing", total=len(file.agents)))
            names = {"suite": options["suite"], "panel": options["panel"]}
            return asdict(import_scores(file, **names, on_progress=advance))

    def describe(self, summary: Any) -> str:
        return str(Summary(**summary))

from argparse import ArgumentParser
from dataclasses import asdict
from pathlib import Path
from typing import Any

from certification.site.commands import RejudgeCommand
from evaluations.scoring.loading import behind_their_panels, load_programme


class Command(RejudgeCommand):
    help = "Load rubrics, suites, judges and panels. Unchanged ones make no new version."

    def arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="PROGRAM.yaml")

    def run(self, **options: Any) -> Any:
        loaded = load_programme(options["file"])
        for adoption in behind_their_panels():
            self.say(
                f"Suite {adoption.suite} still uses panel {adoption.panel}. Adopt the newer "
                "version in admin, or name the panel with --panel."
            )
        return [asdict(row) for row in loaded]

    def describe(self, result: Any) -> str:
        return "\n".join(
            f"{'new' if row['changed'] else 'unchanged':9}  {row['kind']:6}  {row['hash'][:12]}  "
            f"{row['name']} v{row['version']}"
            for row in result
        )

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from certification.backups.archives import back_up
from certification.site.commands import RejudgeCommand
from evaluations.errors import BadFile, Place


class Command(RejudgeCommand):
    help = "Save the database and the keys in one file. It is safe while the site is running."

    def arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="the zip file to create")

    def run(self, **options: Any) -> Any:
        if (path := options["file"]).exists():
            raise BadFile(Place(str(path)), "already exists. Give each backup a new name.")
        manifest = back_up(path, self.track)
        rows = sum(manifest["rows"].values())
        return {"file": str(path), "entries": manifest["entries"], "rows": rows}

    def describe(self, result: Any) -> str:
        return (
            f"Saved {result['rows']:,} rows, with {result['entries']:,} log entries, in "
            f"{result['file']}.\nIt holds private text and the signing key, so keep it secret."
        )

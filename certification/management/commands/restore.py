from argparse import ArgumentParser
from contextlib import suppress
from pathlib import Path
from typing import Any

from certification.backups.archives import restore
from certification.proofs import signing
from certification.site.commands import RejudgeCommand
from evaluations.ledger.tree import BrokenLog


class Command(RejudgeCommand):
    help = "Restore a backup, into SQLite or PostgreSQL. Stop the server first."

    def arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="a file that `backup` made")
        parser.add_argument(
            "--replace", action="store_true", help="discard the data that is here now"
        )

    def prepare(self) -> None:
        # It is no news that a new database fails the checkpoint that is about to be replaced.
        signing.logger.disabled = True
        super().prepare()
        signing.logger.disabled = False

    def run(self, **options: Any) -> Any:
        signed = 0
        with suppress(BrokenLog):
            signed = kept.size if (kept := signing.kept_checkpoint()) else 0
        manifest = restore(options["file"], replace=options["replace"], track=self.track)
        return {
            "made_at": manifest["made_at"],
            "entries": manifest["entries"],
            "lost_entries": max(0, signed - manifest["entries"]),
        }

    def describe(self, result: Any) -> str:
        lines = [f"Restored the backup of {result['made_at']}. Check it with `rejudge verify`."]
        if lost := result["lost_entries"]:
            lines.append(
                f"The log has lost signed entries ({lost:,}). Buyers who saw them will detect "
                "that, so tell them. Any text that was erased since the backup is back."
            )
        return "\n".join(lines)

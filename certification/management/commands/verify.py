from dataclasses import asdict
from typing import Any

from django.core.management import CommandError

from certification.proofs.audit import audit
from certification.site.commands import RejudgeCommand


class Command(RejudgeCommand):
    help = "Check the whole database against its signed log. Exits 1, naming what is wrong."

    def run(self, **options: Any) -> None:
        report = audit(self.track)
        self.report({"valid": not report.problem_count, **asdict(report)})
        if count := report.problem_count:
            raise CommandError(f"Not valid: {count:,} problem{'s' * (count > 1)}.", returncode=1)

    def describe(self, result: Any) -> str:
        if result["valid"]:
            return (
                f"Valid. Every record matches the log. It has {result['entries']:,} entries, of "
                f"which {result['signed']:,} are signed."
            )
        unlisted = result["problem_count"] - len(result["problems"])
        return "\n".join(result["problems"] + [f"And {unlisted:,} more."] * bool(unlisted))

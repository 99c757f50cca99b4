from argparse import ArgumentParser
from typing import Any

from certification.proofs.signing import rotate_key
from certification.site.commands import RejudgeCommand


class Command(RejudgeCommand):
    help = (
        "Sign the log with a new key. Bundles and receipts stay valid under the key of their day."
    )

    def arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--lost",
            action="store_true",
            help="go on without the old key, which buyers will notice",
        )

    def run(self, **options: Any) -> Any:
        rotation = rotate_key(lost=options["lost"])
        return {"key": rotation.successor, "retired": rotation.retired}

    def describe(self, result: Any) -> str:
        return (
            f"The log's public key is now {result['key']}\n"
            "Make a new backup, since earlier ones hold only the retired key."
        )

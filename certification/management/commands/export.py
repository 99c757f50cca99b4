from argparse import ArgumentParser
from pathlib import Path
from shlex import quote
from typing import Any

from certification.proofs import signing
from certification.proofs.bundles import make_bundle
from certification.site.commands import RejudgeCommand
from evaluations.errors import BadFile, Place
from evaluations.events.models import Event


class Command(RejudgeCommand):
    help = "Write an event's public bundle, which anyone can verify offline."

    def arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("event", help="an event's id")
        parser.add_argument("--output", required=True, type=Path, metavar="FILE")

    def run(self, **options: Any) -> Any:
        event, output = Event.objects.find(options["event"]), options["output"]
        bundle = make_bundle(event)
        try:
            output.write_bytes(bundle)
        except OSError as error:
            raise BadFile(Place(str(output)), f"cannot be written: {error.strerror}.") from error
        return {"event": event.pk, "output": str(output), "key": str(signing.signing_key().public)}

    def describe(self, result: Any) -> str:
        return (
            f"Wrote {result['output']}. Anyone can check it with the log's public key:\n"
            f"rejudge verify {quote(result['output'])} --key {result['key']}"
        )

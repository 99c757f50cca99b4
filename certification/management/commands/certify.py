from argparse import ArgumentParser
from typing import Any

from certification.certificates.decisions import grant
from certification.oracle.serializers import CertificateSerializer
from certification.site.commands import RejudgeCommand
from certification.site.wording import describe_lineage
from evaluations.events.models import Event
from evaluations.scoring.arithmetic import shown


class Command(RejudgeCommand):
    help = "Grant a certificate on an agent's canonical event, at the highest tier that it holds."

    def arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("event", help="an event's id")
        parser.add_argument(
            "--reason", default="The score meets the tier.", help="public, and on the record"
        )

    def run(self, **options: Any) -> Any:
        certificate = grant(Event.objects.find(options["event"]), reason=options["reason"])
        return CertificateSerializer(certificate).data

    def describe(self, result: Any) -> str:
        return (
            f"{result['agent']} is certified {result['tier'].title()} on {result['suite']} at "
            f"{shown(result['composite'])}, until {result['expires_at'][:10]}.\n"
            f"Certificate {result['id']}\n{describe_lineage(result['lineage'])}"
        )

from argparse import ArgumentParser
from typing import Any

from certification.site.following import JudgingCommand
from evaluations.events.models import Event, Reason
from evaluations.scoring.models import Panel
from replays.judges.requests import request_replay


class Command(JudgingCommand):
    help = "Have an event's evidence judged afresh. The new event stands beside the original."

    def arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("event", help="an event's id")
        parser.add_argument("--panel", help="default: the suite's adopted panel")
        parser.add_argument("--reason", required=True, choices=Reason.values)
        parser.add_argument("--note", default="", help="public, and on the record for good")

    def run(self, **options: Any) -> Any:
        event = Event.objects.find(options["event"])
        panel = Panel.named(options["panel"]) if options["panel"] else None
        run = request_replay(event, options["reason"], panel=panel, note=options["note"])
        return self.see_through(run, worker=options["worker"])

from argparse import ArgumentParser
from typing import Any

from certification.oracle.scores import find_score, read_moment
from certification.oracle.serializers import ScoreSerializer
from certification.site.commands import RejudgeCommand
from certification.site.wording import describe_lineage, describe_result
from evaluations.agents.versions import find_agent
from evaluations.events.models import Event
from evaluations.scoring.models import Suite


class Command(RejudgeCommand):
    help = "Show an agent's canonical score with its lineage, now or at a past moment."

    def arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("agent")
        parser.add_argument("--suite", help="may be left out where the agent has only one")
        parser.add_argument("--as-of", metavar="TIME", help="ISO 8601; UTC unless it says")

    def run(self, **options: Any) -> Any:
        as_of = read_moment(options["as_of"]) if options["as_of"] else None
        suite = options["suite"] and Suite.named(options["suite"]).name
        score = find_score(Event.objects.all(), find_agent(options["agent"]), suite, as_of)
        return ScoreSerializer(score).data

    def describe(self, result: Any) -> str:
        lines = [f"As of {result['as_of']}"] if result["as_of"] else []
        lines += [describe_result(result), describe_lineage(result["lineage"])]
        if held := result["certificate"]:
            state = held["state"].replace("_", " ")
            lines += [
                f"Certificate {held['id']}: {held['tier'].title()}, {state}",
                *held["warnings"],
            ]
        return "\n".join([*lines, result["notice"]])

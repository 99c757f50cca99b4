from argparse import ArgumentParser
from typing import Any

from django.db import transaction

from certification.site.commands import RejudgeCommand
from evaluations.agents.models import Scope
from evaluations.agents.tokens import issue_token
from evaluations.agents.versions import find_or_create_agent


class Command(RejudgeCommand):
    help = "Make an API token for one agent. It is shown once, and can be revoked in admin."

    def arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("agent", help="created if it is new")
        parser.add_argument(
            "--scope", action="append", choices=Scope.values, help="repeatable (default: all)"
        )
        parser.add_argument("--name", default="Made at the command line", help="what it is for")

    @transaction.atomic  # a refusal leaves no new agent behind
    def run(self, **options: Any) -> Any:
        agent = find_or_create_agent(options["agent"])
        token, secret = issue_token(agent, options["name"], options["scope"] or Scope.values)
        return {"token": secret, "agent": agent.slug, "scopes": token.scopes}

    def describe(self, result: Any) -> str:
        self.say(f"For {result['agent']} ({', '.join(result['scopes'])}). It is shown only once.")
        return str(result["token"])

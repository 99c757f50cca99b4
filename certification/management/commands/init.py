from argparse import ArgumentParser
from typing import Any

from certification.site.commands import RejudgeCommand
from certification.site.starter import setup
from evaluations.scoring.specs import JUDGES_TO_CERTIFY


class Command(RejudgeCommand):
    help = "Set up a programme: an administrator, a panel, a budget and two starter suites."

    def arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--judge",
            action="extend",
            nargs="+",
            required=True,
            metavar="MODEL",
            help=f"a LiteLLM model id; certificates need {JUDGES_TO_CERTIFY} or more",
        )
        parser.add_argument("--api-base", metavar="URL", help="an endpoint for all the judges")
        parser.add_argument("--api-key-env", metavar="NAME", help="the variable with their key")
        parser.add_argument("--name", help="the programme's public name")
        parser.add_argument("--budget", metavar="DOLLARS", help="a month, for all work together")
        parser.add_argument("--admin", default="admin", help="the first administrator's user name")
        parser.add_argument("--email", default="", help="the first administrator's address")

    def run(self, **options: Any) -> Any:
        return setup.initialise(
            setup.judge_entries(
                options["judge"], api_base=options["api_base"], api_key_env=options["api_key_env"]
            ),
            name=options["name"],
            budget=options["budget"],
            admin=options["admin"],
            email=options["email"],
        )

    def describe(self, result: Any) -> str:
        lines = [
            f"{result['programme']} is set up, with a budget of ${result['budget']} a month.",
            f"Panel {result['panel']}: {', '.join(result['judges'])}",
            *(f"Suite {name}: its inputs are in {path}" for name, path in result["suites"].items()),
        ]
        if admin := result["admin"]:
            lines.append(f"Log in as {admin['username']} with {admin['password']} (shown once).")
        return "\n".join(
            [
                *lines,
                *result["advice"],
                "",
                "Next, have your agent answer the inputs, as a table of case and output. Then:",
                "  rejudge evaluate answers.csv --agent my-agent --suite starter",
                "  rejudge serve",
            ]
        )

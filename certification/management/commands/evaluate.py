from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.db import transaction

from certification.site.following import JudgingCommand
from evaluations.agents.versions import Declaration, find_or_create_agent
from evaluations.events.runs import prepare_submission, submit
from evaluations.evidence.files import Source
from evaluations.evidence.readers import read_recordings
from evaluations.evidence.readers.tools import read_tools
from evaluations.scoring.models import Panel, Suite


class Command(JudgingCommand):
    help = "Have a panel score an agent's evidence, as staff. If interrupted, run it again."

    def arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="one answer or conversation for each case")
        parser.add_argument("--agent", required=True, help="created if it is new")
        parser.add_argument("--suite", required=True)
        parser.add_argument("--panel", help="default: the suite's adopted panel")
        version = parser.add_argument_group("the agent's version (default: as last declared)")
        version.add_argument("--agent-version", metavar="LABEL")
        version.add_argument("--model", help="the model that the agent runs on")
        version.add_argument("--system-prompt", type=Path, metavar="FILE")
        version.add_argument("--tools", type=Path, metavar="FILE", help="tool schemas, as JSON")

    def run(self, **options: Any) -> Any:
        suite = Suite.named(options["suite"])
        panel = Panel.named(options["panel"]) if options["panel"] else None
        submission = prepare_submission(suite, read_recordings(Source.at(options["file"])), panel)
        prompt, tools = options["system_prompt"], options["tools"]
        declaration = Declaration(
            label=options["agent_version"],
            model=options["model"],
            system_prompt=prompt and Source.at(prompt).text(),
            tools=tools and [tool.document() for tool in read_tools(Source.at(tools))],
        )
        with transaction.atomic():  # a refusal leaves no new agent behind
            run = submit(
                find_or_create_agent(options["agent"]), submission, declaration=declaration
            )
        return self.see_through(run, worker=options["worker"])

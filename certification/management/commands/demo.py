from argparse import ArgumentParser
from typing import Any

from certification.site import supervisor
from certification.site.commands import RejudgeCommand
from certification.site.demo import isolation, story


class Command(RejudgeCommand):
    help = "Evaluate, certify and replay some sample agents, and serve the result."

    def arguments(self, parser: ArgumentParser) -> None:
        supervisor.add_address_arguments(parser)
        isolation.add_arguments(parser)

    def run(self, **options: Any) -> None:
        supervisor.check_port(options["host"], options["port"])
        story.tell(options["judge"], say=self.say)
        logins = story.new_logins()
        supervisor.serve(
            options["host"],
            options["port"],
            announcement=lambda url: self.written({"url": url, "logins": logins}),
        )

    def describe(self, result: Any) -> str:
        logins = [
            f"  {login['role']}: {result['url']}{login['path']} as {login['username']} "
            f"with {login['password']}"
            for login in result["logins"]
        ]
        return "\n".join([f"The demo is at {result['url']} (Ctrl-C stops it)", *logins])

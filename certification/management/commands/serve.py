from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.models import User
from django.core.checks import Tags

from certification.site import supervisor
from certification.site.commands import RejudgeCommand


class Command(RejudgeCommand):
    help = "Run the web server, a worker and the scheduler, until Ctrl-C."

    def arguments(self, parser: ArgumentParser) -> None:
        supervisor.add_address_arguments(parser)
        parser.add_argument("--web-processes", type=int, default=1, metavar="N")
        parser.add_argument(
            "--web-threads",
            type=int,
            default=supervisor.WEB_THREADS,
            metavar="N",
            help="requests that each web process answers at once; default: %(default)s",
        )
        parser.add_argument(
            "--only", action="extend", nargs="+", choices=supervisor.PARTS, help="default: all"
        )

    def run(self, **options: Any) -> None:
        self.check(tags=[Tags.database], databases=["default"])  # the rest would load every view
        if not User.objects.filter(is_superuser=True).exists():
            self.say("There is no administrator yet. `rejudge init` makes one.")
        supervisor.serve(
            options["host"],
            options["port"],
            only=options["only"] or supervisor.PARTS,
            web_processes=options["web_processes"],
            web_threads=options["web_threads"],
            announcement=lambda url: self.written({"url": url}),
        )

    def describe(self, result: Any) -> str:
        return f"Rejudge is serving at {result['url']} (Ctrl-C stops it)"

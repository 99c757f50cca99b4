"""What Rejudge's commands share: JSON or readable output, exit codes, a database that is ready."""

import json
import sys
from argparse import ArgumentParser
from collections.abc import Iterable, Sequence
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, call_command
from django.core.serializers.json import DjangoJSONEncoder
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock
lazy from rich.console import Console
lazy from rich.progress import track

from certification.certificates.models import PolicyVersion
from certification.site import storage
from evaluations.errors import Refused

BAD_INPUT = 2
PAUSED = 3


class RejudgeCommand(BaseCommand):
    requires_system_checks: Any = []
    suppressed_base_arguments = {
        "--force-color",
        "--no-color",
        "--pythonpath",
        "--settings",
        "--traceback",
        "--verbosity",
        "--version",
    }

    def arguments(self, parser: ArgumentParser) -> None:
        """Add the command's own arguments."""

    def prepare(self) -> None:
        prepare_database()

    def run(self, **options: Any) -> Any:
        """Do the work, and return what --json prints."""

    def describe(self, result: Any) -> str:
        """The same result, for a person."""
        return ""

    def add_arguments(self, parser: ArgumentParser) -> None:
        self.arguments(parser)
        parser.add_argument("--json", action="store_true", help="print one JSON value")

    def handle(self, **options: Any) -> None:
        self.wants_json = options["json"]
        try:
            self.prepare()
            result = self.run(**options)
        except Refused as refusal:
            raise CommandError(str(refusal), returncode=BAD_INPUT) from refusal
        except OperationalError as error:
            raise CommandError(f"The database is not available: {error}") from error
        if result is not None:
            self.report(result)

    def report(self, result: Any) -> None:
        self.stdout.write(self.written(result))
        self.stdout.flush()

    def written(self, result: Any) -> str:
        if self.wants_json:
            return json.dumps(result, indent=2, cls=DjangoJSONEncoder)
        return self.describe(result)

    def say(self, message: str) -> None:
        """A remark that is no part of the result, so it stays off standard output."""
        self.stderr.write(message, style_func=str)

    def track[Step](self, steps: Sequence[Step]) -> Iterable[Step]:
        """Loop over `steps`, with a progress bar where a person is watching."""
        if not sys.stderr.isatty():
            return steps
        return track(steps, console=Console(stderr=True), transient=True)

    def run_from_argv(self, argv: list[str]) -> None:
        """As Django's, but a refusal reads as a sentence, without "CommandError:" in front."""
        try:
            super().run_from_argv([*argv[:2], "--traceback", *argv[2:]])
        except CommandError as error:
            self.stderr.write(str(error))
            sys.exit(error.returncode)


def prepare_database() -> None:
    """Create or upgrade the database, so that nobody has to run `migrate`."""
    with FileLock(storage.private_file(settings.DATA_DIR / "migrate.lock"), mode=0o600):
        executor = MigrationExecutor(connection)
        is_behind = executor.migration_plan(executor.loader.graph.leaf_nodes())
        # The defaults and triggers come after the last migration, and a kill can fall between.
        if is_behind or not PolicyVersion.objects.exists():
            call_command("migrate", verbosity=0, skip_checks=True)

"""The entry point of both `rejudge` and `manage.py`."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec

from evaluations.errors import Refused

USAGE = """\
Rejudge certifies AI agents, and keeps every verdict beside the judges that gave it.

Usage: rejudge COMMAND [options]

  demo       Serve a sample programme. Needs no key and no network
  init       Set up a programme: an administrator, a panel, a budget, starter suites
  serve      Run the web server, a worker and the scheduler

  load       Load rubrics, suites, judges and panels from a YAML file
  evaluate   Have a panel score an agent's evidence
  replay     Have an event's evidence judged again
  certify    Grant a certificate on an event
  score      Show an agent's score, now or at a past moment

Each takes --help. `rejudge help` also lists Django's own commands.
"""


def main() -> None:
    arguments = sys.argv[1:]
    if arguments in ([], ["--help"], ["-h"]):
        print(USAGE, end="")
        return
    if arguments == ["--version"]:
        from importlib.metadata import version

        print(version("rejudge"))
        return

    # Not setdefault: a shell that is set up for another Django project must not redirect us.
    os.environ["DJANGO_SETTINGS_MODULE"] = "certification.site.settings"
    try:
        if arguments[0] == "demo":
            from certification.site.demo.isolation import isolate

            isolate(arguments[1:])
        if (status := _run_offline(arguments)) is not None:
            sys.exit(status)
        _run_django(arguments)
    except KeyboardInterrupt:
        sys.exit(130)


def _run_offline(arguments: list[str]) -> int | None:
    """The exit status, if this is a command that works in anybody's CI, without Django."""
    name = arguments[0].replace("-", "_")
    module = f"certification.site.offline.{name}"
    if not name.isidentifier() or name.startswith("_") or not find_spec(module):
        return None
    try:
        status: int | None = import_module(module).main(arguments[1:])
    except Refused as refusal:
        print(refusal, file=sys.stderr)
        return 2
    return status


def _run_django(arguments: list[str]) -> None:
    from django.conf import settings
    from django.core.management import execute_from_command_line

    try:
        settings.INSTALLED_APPS  # noqa: B018 (loads the settings, which create the data folder)
    except OSError as error:
        print(f"Cannot use {error.filename}: {error.strerror}.", file=sys.stderr)
        print("Set REJUDGE_DATA_DIR to a folder that you can write to.", file=sys.stderr)
        sys.exit(2)
    execute_from_command_line(["rejudge", *arguments])


if __name__ == "__main__":
    main()

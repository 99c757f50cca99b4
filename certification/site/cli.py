"""The entry point of both `rejudge` and `manage.py`."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec
lazy from importlib.metadata import version

lazy from django.conf import settings
lazy from django.core.management import execute_from_command_line

from certification.site.collector import collect_less
from evaluations.errors import Refused
lazy from certification.site.demo.isolation import isolate

USAGE = """\
Rejudge certifies AI agents, and keeps every verdict beside the judges that gave it.

Usage: rejudge COMMAND [options]

Running a site
  demo           Serve a sample programme. Needs no key and no network
  init           Set up a programme: an administrator, a panel, a budget, starter suites
  serve          Run the web server, a worker and the scheduler
  token          Make an API token for an agent
  backup         Save the database and the keys in one file
  restore        Restore a backup, into SQLite or PostgreSQL
  rotate_key     Sign the log with a new key

Certifying
  load           Load rubrics, suites, judges and panels from a YAML file
  evaluate       Have a panel score an agent's evidence
  replay         Have an event's evidence judged again
  certify        Grant a certificate on an event
  score          Show an agent's score, now or at a past moment
  import_scores  Import past scores
  drift          Show how scores move from one panel to another

Checking the record
  export         Write an event's public bundle
  verify         Check a bundle offline, or the whole database
  watch_log      Confirm that a site's log has only grown

Testing an agent, with no database
  show           Show a file's runs as Rejudge reads them
  answer         Have an agent answer a suite's inputs
  promote        Add recorded runs to a dataset file
  play           Run an agent through recorded conversations
  mcp            Serve a recording's tools over MCP
  gate           Pass or block a release, layer by layer
  shadow         Play a candidate against a site's live traces
  diagnose       Rank the causes of each failed run
  validate       Try a fix against a whole dataset
  optimise       Search for edits to a prompt that fix failures

Each takes --help. `rejudge help` also lists Django's own commands.
"""


def main() -> None:
    arguments = sys.argv[1:]
    if arguments in ([], ["--help"], ["-h"]):
        print(USAGE, end="")
        return
    if arguments == ["--version"]:
        print(version("rejudge"))
        return

    collect_less()
    # Not setdefault: a shell that is set up for another Django project must not redirect us.
    os.environ["DJANGO_SETTINGS_MODULE"] = "certification.site.settings"
    try:
        if arguments[0] == "demo":
            isolate(arguments[1:])
        if (status := _run_offline(arguments)) is not None:
            sys.exit(status)
        _run_django(arguments)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # as under `| head`; Python would raise it again at its last flush
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)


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
    try:
        settings.INSTALLED_APPS  # noqa: B018 (loads the settings, which create the data folder)
    except OSError as error:
        print(f"Cannot use {error.filename}: {error.strerror}.", file=sys.stderr)
        print("Set REJUDGE_DATA_DIR to a folder that you can write to.", file=sys.stderr)
        sys.exit(2)
    execute_from_command_line(["rejudge", *arguments])


if __name__ == "__main__":
    main()

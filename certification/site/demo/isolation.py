"""Keeping the demo away from real data. This runs before Django reads its settings."""

import hashlib
import os
from argparse import ArgumentParser

from certification.site import storage

_REAL_SETTINGS = (
    "DATABASE_URL",
    "CELERY_BROKER_URL",
    "REJUDGE_PUBLIC_URL",
    "REJUDGE_SECRET_KEY",
    "REJUDGE_SIGNING_KEY_FILE",
    "REJUDGE_SMTP_URL",
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--judge",
        action="extend",
        nargs="+",
        default=[],
        metavar="MODEL",
        help="seat these LLM judges in place of the built-in scorers; this spends money",
    )


def isolate(arguments: list[str]) -> None:
    parser = ArgumentParser(prog="rejudge demo", add_help=False)
    add_arguments(parser)
    models = sorted(parser.parse_known_args(arguments)[0].judge)
    suffix = f"-{hashlib.sha256(repr(models).encode()).hexdigest()[:8]}" if models else ""
    judges = "LLM judges" if models else "built-in scorers that compare words, not by LLM judges"
    for name in _REAL_SETTINGS:
        os.environ.pop(name, None)
    os.environ.update(
        REJUDGE_DATA_DIR=str(storage.data_dir() / f"demo{suffix}"),
        REJUDGE_DEMO_NOTICE=f"This is a demo. Its agents are small sample programs, really run "
        f"and scored by {judges}.",
    )

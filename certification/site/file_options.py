"""Files that the commands without a database read and write."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path

from evaluations.errors import BadFile, Place
from evaluations.evidence.files import Source
from evaluations.evidence.readers.tools import read_tools
from evaluations.evidence.trajectory import Recording
from evaluations.scoring.layers.rules import DEFAULT_RULES, Rules


def add_rules_arguments(parser: ArgumentParser) -> None:
    purposes = {
        "--tools": "tool schemas, each optionally with changes_state",
        "--rules": "your rules, in YAML: tools, forbidden tools and policies",
    }
    for option, purpose in purposes.items():
        parser.add_argument(option, type=Path, metavar="FILE", help=purpose)


def rules_from(options: Namespace, rules: Rules = DEFAULT_RULES) -> Rules:
    if options.rules:
        # YAML and pydantic are slow to import.
        from evaluations.scoring.layers.rules_file import read_rules

        rules = read_rules(Source.at(options.rules))
    return rules.with_tools(read_tools(Source.at(options.tools))) if options.tools else rules


def write_file(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise BadFile(Place(str(path)), f"cannot be written: {error.strerror}.") from error


def write_recordings(path: Path, recordings: Iterable[Recording]) -> None:
    write_file(path, "".join(json.dumps(recording.document()) + "\n" for recording in recordings))

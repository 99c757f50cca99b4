"""Files that the commands without a database read and write."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path

from evaluations.errors import BadFile, Place, Refused
from evaluations.evidence.files import Source
from evaluations.evidence.readers.tools import read_tools
from evaluations.evidence.trajectory import Recording, Tool
from evaluations.scoring.layers import schemas
from evaluations.scoring.layers.rules import DEFAULT_RULES, Rules
lazy from evaluations.scoring.layers.panel import FilePanel
lazy from evaluations.scoring.layers.rules_file import read_rules


def add_rules_arguments(parser: ArgumentParser) -> None:
    purposes = {
        "--tools": "tool schemas, each optionally with changes_state",
        "--rules": "your rules, in YAML: tools, forbidden tools and policies",
    }
    for option, purpose in purposes.items():
        parser.add_argument(option, type=Path, metavar="FILE", help=purpose)


def rules_from(options: Namespace, rules: Rules = DEFAULT_RULES) -> Rules:
    if options.rules:
        rules = read_rules(Source.at(options.rules))
    return rules.with_tools(_sound_tools(Source.at(options.tools))) if options.tools else rules


def _sound_tools(source: Source) -> Sequence[Tool]:
    """A schema that cannot be applied would let every call to its tool pass."""
    tools = read_tools(source)
    for tool in tools:
        for schema in filter(None, (tool.parameters, tool.returns)):
            try:
                schemas.checked(schema)
            except Refused as cause:
                raise BadFile(Place(source.name), f"the schema of {tool.name} {cause}") from cause
    return tools


def add_panel_arguments(parser: ArgumentParser, purpose: str) -> None:
    parser.add_argument("--panel", metavar="NAME", help=purpose)
    parser.add_argument(
        "--programme", type=Path, metavar="FILE", help="the programme file that defines --panel"
    )


def panel_from(options: Namespace) -> FilePanel | None:
    if bool(options.panel) != bool(options.programme):
        raise Refused("Give --panel NAME together with the --programme FILE that defines it.")
    if not options.panel:
        return None
    return FilePanel.read(Source.at(options.programme), options.panel)


def write_file(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    except OSError as error:
        raise BadFile(Place(str(path)), f"cannot be written: {error.strerror}.") from error


def write_recordings(path: Path, recordings: Iterable[Recording]) -> None:
    write_file(path, "".join(json.dumps(recording.document()) + "\n" for recording in recordings))

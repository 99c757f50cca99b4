"""`rejudge show FILE`: a file's runs, as Rejudge reads them."""

import json
import re
import sys
import textwrap
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from evaluations.errors import Refused, listed
from evaluations.evidence.files import Source, as_text
from evaluations.evidence.readers import read_recordings
from evaluations.evidence.readers.tools import read_tools, with_tools
from evaluations.evidence.trajectory import Kind, Recording, Step

_SHORT = 400
# A trace is somebody else's text, and must not drive the terminal.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def main(arguments: list[str]) -> int:
    parser = ArgumentParser(
        prog="rejudge show", description="Show the runs in a file, step by step."
    )
    parser.add_argument("file", type=Path, help="evidence, traces or benchmark results")
    parser.add_argument("--case", help="show only the runs of this case")
    parser.add_argument("--tools", type=Path, metavar="FILE", help="tool schemas, as JSON")
    parser.add_argument("--full", action="store_true", help="do not shorten long texts")
    parser.add_argument(
        "--json", action="store_true", help="print one JSON value, with every text whole"
    )
    options = parser.parse_args(arguments)

    recordings = read_recordings(Source.at(options.file))
    if options.tools:
        tools = read_tools(Source.at(options.tools))
        recordings = [with_tools(recording, tools) for recording in recordings]
    if options.case is not None:
        cases = dict.fromkeys(recording.case for recording in recordings)
        if options.case not in cases:
            raise Refused(f'{options.file} has no case "{options.case}". It has {listed(cases)}.')
        recordings = [recording for recording in recordings if recording.case == options.case]
    if options.json:
        output = _json([recording.document() for recording in recordings])
    else:
        text = "\n\n".join("\n".join(_lines(r, full=options.full)) for r in recordings)
        output = _UNPRINTABLE.sub("\ufffd", text)
    with suppress(BrokenPipeError):  # piped to `head`
        sys.stdout.buffer.write(output.encode() + b"\n")
        sys.stdout.buffer.flush()
    return 0


def _json(documents: list[dict[str, Any]]) -> str:
    """Python reads NaN in a tool's arguments, but other readers of JSON do not."""
    try:
        return json.dumps(documents, allow_nan=False)
    except ValueError:
        return json.dumps(json.loads(json.dumps(documents), parse_constant=str))


def _lines(recording: Recording, *, full: bool) -> Iterator[str]:
    steps, harness = recording.trajectory.steps, recording.harness
    calls = sum(step.kind is Kind.TOOL_CALL for step in steps)
    facts = [_counted(len(steps), "step"), _counted(calls, "tool call"), harness.model]
    if recording.outcome is not None:
        facts.append(f"outcome {recording.outcome:g}")
    noun = "Case" if recording.has_case_id else "Run"
    yield f"{noun} {recording.case}: {', '.join(filter(None, facts))}"
    for gap in recording.gaps:
        yield f"  Incomplete: {gap}"
    for number, step in enumerate(steps, 1):
        heading, *texts = _described(step)
        yield f"{number:>4}  {heading}"
        for text in filter(None, texts):
            yield textwrap.indent(text if full else _shortened(text), " " * 8)


def _described(step: Step) -> list[str]:
    heading = " ".join(filter(None, [step.kind.replace("_", " "), step.name]))
    heading += f" ({step.actor})" if step.actor else ""
    if step.kind is not Kind.TOOL_CALL:
        return [heading, step.text, *(f"-> {document['text']}" for document in step.documents)]
    result = "(no result)" if step.result is None else step.result
    return [heading, as_text(step.arguments), f"-> {'error: ' if step.is_error else ''}{result}"]


def _shortened(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _SHORT else f"{line[:_SHORT]}... ({len(text):,} characters)"


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

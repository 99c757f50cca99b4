"""A tool's error without the values in it, so that two of one kind read the same."""

import re
from typing import Any

from evaluations.scoring.layers.findings import one_line
from evaluations.scoring.layers.values import leaves, parsed
from replays.datasets.strata import error_code

BLANK = "…"
LONGEST = 160
_READ = 600
_TELLING_FIELDS = ("error", "errors", "code", "type", "message", "msg", "detail", "reason", "title")
_WORD = r"[\w#$€£%+@./:=-]"
_VALUE = re.compile(
    r"""(?<!\w)(?:"[^"]*"|'[^']*'|`[^`]*`)|\{.*\}|\[[^\[\]]*\]"""
    # A word with a digit in it, an address or a path.
    rf"|(?<!{_WORD})(?={_WORD}*[\d@/]){_WORD}*[\w%/]"
)
_RUN_OF_BLANKS = re.compile(rf"{BLANK}(?:[\s,;]*(?:and |or )?{BLANK})+")


def error_pattern(result: str, arguments: Any = None) -> str:
    """Ids, numbers, quotations and whatever the call itself said become "…". A status stays."""
    text = " ".join(_message(result)[:_READ].split())
    given = {value for _, value in leaves(arguments) if isinstance(value, str)}
    for value in sorted(given, key=lambda value: (-len(value), value)):
        if len(value) > 2 and value in text and value != text:
            text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", BLANK, text)
    text = _RUN_OF_BLANKS.sub(BLANK, _VALUE.sub(BLANK, text))
    code = error_code(result)
    status = f"({code}) " if code.isdecimal() and len(code) == 3 else ""
    return one_line(status + text, LONGEST)


def field_pattern(field: str) -> str:
    """Objects that are keyed by id have data in their paths."""
    return ".".join(BLANK if re.search(r"\d{3}", part) else part for part in field.split("."))


def _message(result: str) -> str:
    if (body := parsed(result)) is not None:
        texts = [(path, leaf) for path, leaf in leaves(body) if isinstance(leaf, str)]
        telling = [
            leaf
            for path, leaf in texts
            if path.rpartition(".")[2].removesuffix("[]").rpartition("_")[2] in _TELLING_FIELDS
        ]
        return " ".join(dict.fromkeys(telling or [leaf for _, leaf in texts]))
    lines = result.strip().splitlines() or [""]
    # Python ends a traceback with the error, and other languages begin with it.
    return lines[-1] if "Traceback (most recent" in result[:_READ] else lines[0]

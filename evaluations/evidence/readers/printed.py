"""Values that an instrumentation recorded as Python prints them, where JSON was due."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

from evaluations.evidence.files import is_too_deep
from evaluations.evidence.readers.values import decoded, string

_LONGEST_LITERAL = 100_000
_OBJECT = re.compile(r"[A-Z]\w*\(\w+=|<[\w.]+ object\b")
_MESSAGE = re.compile(r"ChatMessage\(role=<MessageRole\.(\w+):")
_TEXT = re.compile(r"""\b(?:text': |text=|content=)('(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+")""")


def is_printed_object(text: str) -> bool:
    return bool(_OBJECT.match(text))


def read_dictionary(value: Any) -> Any:
    """LangChain records a tool's arguments so. Anything else stays as it is."""
    value = decoded(value)
    return _literal(value) if string(value).startswith("{'") else value


def read_message(value: Any) -> Any:
    """smolagents and LlamaIndex record a request's messages so. Anything else stays as it is."""
    if not (role := _MESSAGE.match(string(value))):
        return value
    texts = (_literal(text) for text in _TEXT.findall(value))
    return {"role": role[1], "content": "\n".join(texts)}


def _literal(text: str) -> Any:
    if len(text) <= _LONGEST_LITERAL:
        with (
            suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError),
            warnings.catch_warnings(action="ignore"),
        ):
            literal = json.loads(json.dumps(ast.literal_eval(text)))
            return text if is_too_deep(literal) else literal
    return text

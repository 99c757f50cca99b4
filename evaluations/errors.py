import re
from collections.abc import Iterable
from dataclasses import dataclass

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")


class Refused(Exception):
    """A request that cannot be met. The message is for the person who made it."""


@dataclass(frozen=True, slots=True)
class Place:
    """Where in a file something stands."""

    file: str
    line: int | None = None
    item: int | None = None

    def __str__(self) -> str:
        line = f", line {self.line}" if self.line else ""
        item = f", item {self.item}" if self.item else ""
        return f"{self.file}{line}{item}"


class BadFile(Refused):
    def __init__(self, place: Place, cause: str) -> None:
        super().__init__(f"{place}: {cause}")
        self.place = place
        self.cause = cause


def listed(names: Iterable[str], most: int = 10) -> str:
    """Name things in a message without letting it run to pages."""
    names = list(names)
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def plain_text(text: str, what: str, most: int = 2000) -> str:
    """Text that is fit to stand on the record for good."""
    text = text.replace("\r\n", "\n").strip()
    if len(text) > most or _CONTROL.search(text):
        raise Refused(f"{what} must be plain text of at most {most:,} characters.")
    return text

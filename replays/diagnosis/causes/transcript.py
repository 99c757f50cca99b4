"""Who named which value, and where. Text is folded once, so that any spelling of a value meets."""

import calendar
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from evaluations.evidence.files import as_text
from evaluations.evidence.trajectory import Kind, Step
from evaluations.scoring.layers.schemas import iso_date
from evaluations.scoring.layers.values import leaves, parsed
from replays.diagnosis.causes.cause import Quote

QUOTE_LENGTH = 240

_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_PADDING = re.compile(r"(?<=\d)(?:\.0{1,6}|st|nd|rd|th)\b|(?<=\.\d)0\b")
_WORD = re.compile(r"\d{1,20}\.\d+|[^\W_]+")
_SENTENCE = re.compile(r"[^\n]{1,2000}?(?:(?<!\b\d)(?<!\b\d\d)[.!?](?= )|$)|[^\n]{1,2000}", re.M)
_LABEL = re.compile(r"([a-z][a-z_]{4,30})_(\d{4,})")

type Spellings = tuple[str, ...]


def folded(text: str) -> str:
    """Words between single spaces: "$1,023.50!" and 1023.5 both become " 1023.5 "."""
    words = _WORD.findall(_PADDING.sub("", _THOUSANDS.sub("", text.casefold())))
    return f" {' '.join(words)} "


def spellings(value: Any) -> Spellings:
    """How people write a value. A flag or a digit would be found anywhere, so it has none."""
    plain = folded(as_text(value)[:200])
    if isinstance(value, bool) or len(plain) < 4 or plain in (" no ", " yes "):
        return ()
    if isinstance(value, str) and (day := iso_date(value)):
        month = calendar.month_name[day.month].lower()
        names = dict.fromkeys((month, month[:3]))
        return plain, *(s for m in names for s in (f" {m} {day.day} ", f" {day.day} {m} "))
    if label := _LABEL.fullmatch(as_text(value)):
        return plain, f" {label[2]} "
    return (plain,)


def is_identifier(value: Any) -> bool:
    """Text that is unlikely to turn up by chance, unlike a word, an amount or a date."""
    is_long = isinstance(value, str) and len(value) >= 5
    return is_long and not iso_date(value) and (value.isupper() or any(map(str.isdigit, value)))


def kind_of(value: Any) -> Spellings:
    """People say "the store credit" for store_credit_8812."""
    label = _LABEL.fullmatch(as_text(value))
    return (folded(label[1]),) if label else ()


def sentences(text: str) -> list[str]:
    return [found for piece in _SENTENCE.findall(text) if (found := piece.strip())]


def said_in(step: Step) -> str:
    """What the step's author wrote."""
    return f"{step.name} {as_text(step.arguments)}" if step.kind is Kind.TOOL_CALL else step.text


def returned_to(step: Step) -> str:
    documents = (document.get("text", "") for document in step.documents)
    return "\n".join([step.result or "", *documents]).strip()


class Transcript:
    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps = steps
        self.said = [folded(_values_said(step)) for step in steps]
        self.returned = [folded(returned_to(step)) for step in steps]
        self.users = self._of(Kind.USER)
        self.replies = self._of(Kind.ASSISTANT)
        self.prompts = self._of(Kind.SYSTEM)

    def _of(self, kind: Kind) -> list[int]:
        return [place for place, step in enumerate(self.steps) if step.kind is kind]

    def says(self, place: int, names: Iterable[str]) -> bool:
        return any(name in self.said[place] for name in names)

    def saying(self, names: Spellings, among: Iterable[int]) -> list[int]:
        return [place for place in among if self.says(place, names)] if names else []

    def returning(self, names: Spellings, before: int) -> list[int]:
        texts = enumerate(self.returned[:before] if names else ())
        return [place for place, text in texts if any(name in text for name in names)]

    def reply_after(self, place: int) -> int | None:
        return next((reply for reply in self.replies if reply > place), None)

    def marks_of(self, value: Any) -> Spellings:
        """Figures that stand for an identifier in speech, such as its record's price."""
        record = self._records.get(value, {}) if isinstance(value, str) else {}
        figures = (item for item in record.values() if not isinstance(item, dict | list))
        marks = (folded(as_text(figure)) for figure in figures)
        return tuple(mark for mark in marks if re.fullmatch(r" (\d{4}|\d+\.\d+) ", mark))

    def name_of(self, value: Any) -> str:
        """What an identifier's record is called, which is how users speak of it."""
        record = self._records.get(value, {}) if isinstance(value, str) else {}
        name = record.get("name") or record.get("title")
        return name if isinstance(name, str) else ""

    @cached_property
    def _records(self) -> dict[str, dict[str, Any]]:
        """The first object that each identifier was returned in."""
        records: dict[str, dict[str, Any]] = {}
        for step in self.steps:
            for record in _objects(parsed(step.result)):
                for key, value in record.items():
                    if isinstance(value, str) and key.lower().endswith(("id", "number")):
                        records.setdefault(value, record)
        return records

    def message(self, place: int, *, of_result: bool = False) -> int:
        """A step outside the source's list, such as a prompt saved apart, takes the next one's."""
        step = self.steps[place]
        if of_result and step.result_message is not None:
            return step.result_message
        return next((s.message for s in self.steps[place:] if s.message is not None), place)

    def quote(self, place: int, names: Spellings = (), *, of_result: bool = False) -> Quote:
        """The words of a step that hold one of these, or else its opening words."""
        step = self.steps[place]
        if of_result and (text := returned_to(step)):
            return Quote(place, _around(text, names), self.message(place, of_result=True))
        if step.kind is Kind.TOOL_CALL:
            # Sources space their JSON differently, so only a single value is surely verbatim.
            values = (as_text(value) for _, value in leaves(step.arguments))
            text = next((v for v in values if any(n in folded(v) for n in names)), step.name)
            return Quote(place, _around(text, names), self.message(place))
        return Quote(place, _around(step.text, names), self.message(place))


def _values_said(step: Step) -> str:
    if step.kind is not Kind.TOOL_CALL:
        return step.text
    return " ; ".join(as_text(value) for _, value in leaves(step.arguments))


def _around(text: str, names: Spellings) -> str:
    pieces = sentences(text) if names else []
    text = next((piece for piece in pieces if any(n in folded(piece) for n in names)), text)
    starts = range(0, len(text), QUOTE_LENGTH // 3) if names else ()
    middles = ((s, folded(text[s : s + QUOTE_LENGTH * 2 // 3])) for s in starts)
    start = next((s for s, middle in middles if any(name in middle for name in names)), 0)
    start = min(start, max(len(text) - QUOTE_LENGTH, 0))
    return text[start : start + QUOTE_LENGTH].strip()


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _objects(item)

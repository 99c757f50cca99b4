"""What the agent had been told by each step, indexed once so that a long run stays linear."""

import re
from calendar import monthrange
from collections.abc import Iterator, Sequence
from datetime import date
from functools import cached_property

from evaluations.evidence.trajectory import Kind, Step

_TOKEN = re.compile(r"[a-z0-9]+")
_ESCAPE = re.compile(r"\\(?:[nrt]|u[0-9a-f]{4})")
_DIGIT = re.compile(r"\d")
_SPACED_DIGITS = re.compile(r"\d[\d ().-]{5,30}\d")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = re.compile(
    r"\b(jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)
_DAY = re.compile(r"(?<![\d:$])([0-3]?\d)(?:st|nd|rd|th)?(?![\d:a-z])")
_ORDINAL = re.compile(r"\b([0-3]?\d)(?:st|nd|rd|th)\b")
_YEAR_FIRST = re.compile(r"\d{4}[-/.年](\d\d?)[-/.月](\d\d?)")
_YEAR_LAST = re.compile(r"(?<![\d/.-])(\d\d?)[/.-](\d\d?)(?!\d)")
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_RELATIVE = re.compile(
    r"\b(today|tonight|tomorrow|yesterday|(mon|tues|wednes|thurs|fri|satur|sun)day"
    r"|(next|last|this|following|previous|past)( \w+)? (day|week|weekend|month|quarter|year)s?"
    r"|(day|week|month|year|night)s? (after|before|later|earlier|ago|from)"
    r"|(in|by|for) \w+ (day|week|month|night)s?)\b"
)
_NEVER = 2**62


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(text.lower())


class Knowledge:
    """Only what came from outside counts: the agent's own words cannot vouch for themselves."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._told = [(i, step, _told(step).lower()) for i, step in enumerate(steps)]

    def has_identifier(self, value: str, before: int) -> bool:
        """Each part that holds a digit was seen, whatever the case and punctuation around it."""
        parts, first = tokens(value), self._first_seen
        if first.get("".join(parts), _NEVER) < before:
            return True
        telling = [part for part in parts if _DIGIT.search(part)] or parts
        if all(first.get(part, _NEVER) < before for part in telling):
            return True
        return self._numbers.get("".join(parts)[-10:], _NEVER) < before

    def has_date(self, day: date, before: int) -> bool:
        """The date was named in some form, or the user spoke of one that must be worked out."""
        first = self._dates
        years = (day.year - 1, day.year, day.year + 1)
        if first.get("year", _NEVER) < before and all(
            first.get(year, _NEVER) >= before for year in years
        ):
            return False
        forms: list[object] = [(day.month, day.day), (None, day.day), "relative"]
        if day.day in (1, monthrange(day.year, day.month)[1]):
            forms.append((day.month, None))  # an end of a month that the user named as a whole
        return any(first.get(form, _NEVER) < before for form in forms)

    @cached_property
    def _first_seen(self) -> dict[str, int]:
        first: dict[str, int] = {}
        for place, _, text in reversed(self._told):
            found = _TOKEN.findall(text)
            if "\\" in text:
                found += _TOKEN.findall(_ESCAPE.sub(" ", text))
            first.update(dict.fromkeys(found, place))
        return first

    @cached_property
    def _numbers(self) -> dict[str, int]:
        """Telephone and card numbers, by their last ten digits."""
        return {
            "".join(_DIGIT.findall(number))[-10:]: place
            for place, _, text in reversed(self._told)
            for number in _SPACED_DIGITS.findall(text)
        }

    @cached_property
    def _dates(self) -> dict[object, int]:
        first: dict[object, int] = {}
        for place, step, text in reversed(self._told):
            first.update(dict.fromkeys(_dates_in(text, step.kind is Kind.USER), place))
        return first


def _told(step: Step) -> str:
    if step.kind in (Kind.SYSTEM, Kind.USER):
        return step.text
    documents = (f"{d.get('id', '')} {d.get('text', '')}" for d in step.documents)
    return " ".join([step.result or "", *documents])


def _dates_in(text: str, is_the_user: bool) -> Iterator[object]:
    for month, day in set(_YEAR_FIRST.findall(text)):
        yield int(month), int(day)
    for year in set(_YEAR.findall(text)):
        yield from (int(year), "year")
    if text.startswith(("{", "[")) and "/" not in text and not _MONTH.search(text):
        return
    for one, other in _YEAR_LAST.findall(text):
        yield from ((int(one), int(other)), (int(other), int(one)))
    for month in _MONTH.finditer(text):
        nearby = text[max(month.start() - 16, 0) : month.end() + 16]
        number, days = _MONTHS.index(month[0][:3]) + 1, _DAY.findall(nearby)
        yield from ((number, int(day)) for day in days)
        if is_the_user and not days:
            yield number, None
    if is_the_user:
        if not _MONTH.search(text):
            yield from ((None, int(day)) for day in _ORDINAL.findall(text))
        if _RELATIVE.search(text):
            yield "relative"

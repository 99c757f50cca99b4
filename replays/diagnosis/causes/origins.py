"""Following a wrong value back from the call that used it to where it entered the run."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from evaluations.evidence.files import as_text
from evaluations.scoring.layers.findings import quoted
from evaluations.scoring.layers.run import Call
from evaluations.scoring.layers.schemas import iso_date
from evaluations.scoring.layers.values import is_number, parsed, words_in_name
from replays.diagnosis.causes import speech
from replays.diagnosis.causes.cause import Quote
from replays.diagnosis.causes.departures import WrongValues, values_in
from replays.diagnosis.causes.inquiry import Inquiry
from replays.diagnosis.causes.leads import Lead
from replays.diagnosis.causes.transcript import (
    Spellings,
    folded,
    is_identifier,
    kind_of,
    sentences,
    spellings,
)

_MAX_VALUES = 8
_ITEM_NUMBER = re.compile(r"^\W*\d\d?[.)] ")
_PLACEHOLDERS = {"", "unknown", "undefined", "null", "none", "n/a", "nan", "tbd"}


class Trail:
    """Everyone who named the wrong value, or the right one, before the call."""

    def __init__(self, inquiry: Inquiry, wrong: WrongValues) -> None:
        self.inquiry, self.wrong, self.text = inquiry, wrong, inquiry.text
        self.call, self.end = wrong.call, wrong.call.place
        self.given, self.wanted = _spelt(wrong.given), _spelt(wrong.wanted)
        given, wanted = self._in_speech(wrong.given), self._in_speech(wrong.wanted)
        self.spoken = tuple(name for name in given if name not in wanted)
        self.spoken_right = tuple(name for name in wanted if name not in given)
        self.users = [place for place in self.text.users if place < self.end]
        self.replies = [place for place in self.text.replies if place < self.end]
        self.returned = self.text.returning(self.given, self.end)
        self.returned_right = self.text.returning(self.wanted, self.end)
        self.is_amount = all(map(is_number, wrong.given))
        self.is_identifier = any(map(is_identifier, wrong.given))
        self.asked_right = self._naming(self.users, right=True)

    def leads(self) -> Iterator[Lead]:
        yield self._lead("wrong_value", self.end, 0.5, "The call was wrong.")
        if not self.wrong.given:
            yield from self._left_out()
        elif self.returned_right and as_text(self.wrong.given[0]).casefold() in _PLACEHOLDERS:
            yield from self._from_an_unread_result()
        elif not self.given:
            yield from self._by_the_field()
            yield from self._from_an_attempt()
        else:
            yield from self._from_the_harness()
            yield from self._from_the_user()
            yield from self._from_the_agent()
            yield from self._from_a_result()

    def _from_the_harness(self) -> Iterator[Lead]:
        """The prompt, or the tool's description, named the value before the user did."""
        first = self.text.saying(self.given, sorted([*self.users, *self.replies]))[:1]
        if not self.is_identifier or any(place in self.users for place in first):
            return
        for place in self._naming([p for p in self.text.prompts if p < self.end])[:1]:
            if self.text.says(place, self.given):
                yield self._lead("prompt_misleads", place, 0.92, "The prompt names this value.")
        tool = self.inquiry.run.tools.get(self.call.name)
        described = folded(as_text(tool.document())) if tool and not self.returned else ""
        if any(name in described for name in self.given):
            how = "The value is an example from the tool's definition."
            yield self._lead("description_misleads", self.end, 0.75, how)

    def _from_the_user(self) -> Iterator[Lead]:
        asked = self._naming(self.users)
        if not asked or (self.asked_right and self.asked_right[-1] > asked[-1]):
            return
        place = next(p for p in asked if not self.asked_right or p > self.asked_right[-1])
        if any(earlier < place for earlier in (*self._proposals(), *self._uses())):
            weight = 0.4  # they only took up what the agent had put forward
        elif self.is_identifier and self.text.says(place, _with_digits(self.spoken)):
            weight = 0.85
        else:
            # A common word, long before the call, may have been about something else.
            weight = 0.78 if place in self.users[-2:] else 0.55
        yield self._lead("user_mistaken", place, weight, "The user asked for this value.")

    def _from_the_agent(self) -> Iterator[Lead]:
        code, how = "misread_result", "The agent first put the wrong value forward here."
        if self.asked_right:
            code, how = "ignored_request", "The user had named the right value. " + how
        proposals, uses = self._proposals(), self._uses()
        for rank, place in enumerate(sorted([*proposals[:2], *uses[:1]])):
            weight = (0.75, 0.55, 0.4)[rank]
            if place in uses:
                tool = self.inquiry.steps[place].name
                yield self._lead("wrong_value", place, weight, f"It was first given to {tool}.")
            else:
                yield self._lead(code, place, weight, how)
        if not proposals and not uses and not self._naming(self.users):
            # Neither side ever spoke of it: the agent chose alone, or the user left it unsaid.
            yield self._lead("wrong_value", self.end, 0.65, "The agent chose the value unasked.")
            yield from self._by_the_field()
            if self.users and not self.asked_right:
                how = "The user never said which value they wanted."
                yield self._lead("user_incomplete", self.users[-1], 0.4, how)

    def _from_a_result(self) -> Iterator[Lead]:
        """The right value is nowhere in the run, so the agent could not have used it."""
        if not self.wanted or self.returned_right or self.asked_right:
            return
        if self.text.saying(self.wanted, range(self.end)):
            return
        is_near = all(_is_a_slip(self.wrong.wanted[0], given) for given in self.wrong.given[:1])
        how = "Nothing in the run holds the expected value."
        weight = 0.8 if is_near else 0.3
        if self._is_expected_elsewhere():
            weight, how = 0.9, f"{how} The case itself has the given one in another call."
        yield self._lead("wrong_expectation", self.end, weight, how)
        if self.returned and not self.text.saying(self.given, range(self.returned[0] + 1)):
            place, how = self.returned[0], "A tool returned this value, and never the right one."
            quote = self.text.quote(place, self.given, of_result=True)
            summary, tool = f"{how} {self._effect}", self.inquiry.steps[place].name
            weight = 0.88 if is_near else 0.56
            yield Lead("bad_result", quote, weight, summary, (self._shown,), tool, self.wrong.field)

    def _is_expected_elsewhere(self) -> bool:
        """The case names the given value, and the one that it wants here only this once."""
        calls = [{v for _, v in values_in(c.get("arguments"))} for c in self.inquiry.expected or ()]
        wanting = [values for values in calls if self.wrong.wanted[0] in values]
        others = (values for values in calls if values not in wanting)
        is_named = any(self.wrong.given[0] in values for values in others)
        return self.is_identifier and len(wanting) == 1 and is_named

    def _from_an_unread_result(self) -> Iterator[Lead]:
        """A blank was sent for a value that a result held, under a name that the call lacks."""
        place, name = self.returned_right[0], self.wrong.field.rpartition(".")[2]
        held = values_in(parsed(self.inquiry.steps[place].result))
        fields = [f.rpartition(".")[2] for f, value in held if value in self.wrong.wanted]
        if fields and name not in fields:
            quote = self.text.quote(place, self.wanted, of_result=True)
            summary = f"The value came back as {fields[0]}, and was not picked up. {self._effect}"
            tool = self.inquiry.steps[place].name
            yield Lead("result_drift", quote, 0.7, summary, (self._shown,), tool, fields[0])

    def _left_out(self) -> Iterator[Lead]:
        """Some of a list was given, and this was not."""
        others = [v for f, v in values_in(self.call.fields) if f == self.wrong.field]
        since = max([*self.asked_right[-1:], *self.returned_right[:1]], default=0)
        consents = [p for p in self.replies if p > since and self._asks_consent(p)]
        silent = [p for p in consents if not self.text.says(p, self.spoken_right)]
        for place in (self.text.saying(_spelt(others), silent) or silent[-1:])[:1]:
            yield self._lead("left_out", place, 0.7, "The agent's proposal leaves something out.")
        later = [p for p in self.text.users if p > self.end][:2]
        yield from self._never_asked_for(others, later)
        tried = [c.place for c in self.inquiry.run.calls if c.place > self.end and c.step.is_error]
        has_more = any(speech.ADDS.search(self._words(place)) for place in later)
        if self.text.saying(self.wanted, tried) or (has_more and not self.asked_right):
            how = "There was more to change, and the change was already made."
            yield self._lead("acted_too_soon", self.end, 0.72, how)

    def _never_asked_for(self, others: list[Any], later: list[int]) -> Iterator[Lead]:
        """The user named the rest, and neither this nor the whole lot."""
        wanted = self.wrong.wanted[0]
        if not self.text.name_of(wanted) or self._mentioning([wanted], [*self.users, *later]):
            return
        if not any(speech.EVERYTHING.search(self._words(place)) for place in self.users):
            for place in self._mentioning(others, self.users)[:1]:
                yield self._lead("user_incomplete", place, 0.71, "The user left an item out.")

    def _mentioning(self, values: list[Any], turns: list[int]) -> list[int]:
        """By identifier, or by any word of the record's name."""
        words = speech.meanings(folded(" ".join(map(self.text.name_of, values))).split())
        by_name = (p for p in turns if words & speech.meanings(self.text.said[p].split()))
        return sorted({*by_name, *self.text.saying(_spelt(values), turns)})

    def _by_the_field(self) -> Iterator[Lead]:
        """A value that nobody spelt out, such as a flag, is known by the name of its field."""
        field = speech.meanings(words_in_name(self.wrong.field.rpartition(".")[2]))
        digits = [f" {as_text(value)} " for value in self.wrong.given if is_number(value)]
        known = self.returned[0] if self.returned and self.is_identifier else -1
        for place in (place for place in self.replies[-3:] if place > known):
            for sentence in sentences(self._words(place)):
                words = folded(_ITEM_NUMBER.sub("", sentence))
                is_stated = any(d in words for d in digits) if digits else "?" not in sentence
                if is_stated and field & speech.meanings(words.split()):
                    how = "The agent stated the wrong value here."
                    yield self._lead("misread_result", place, 0.64, how, (words,))
                    return

    def _from_an_attempt(self) -> Iterator[Lead]:
        wrong = (self.wrong.field, self.wrong.given[0])
        for call in self.inquiry.run.calls:
            is_attempt = (
                call.place < self.end and call.name == self.call.name and call.step.is_error
            )
            if is_attempt and wrong in values_in(call.fields):
                how = "An earlier attempt had the same value."
                yield self._lead("wrong_value", call.place, 0.62, how)
                return

    def _proposals(self) -> list[int]:
        """Replies that name the wrong value alone, since anybody last named the right one alone."""
        right = [*self.asked_right, *self._naming(self.replies, right=True)]
        # Long before the call, an equal amount is more likely to be a coincidence.
        naming = self._naming(self.replies[-2:] if self.is_amount else self.replies)
        since = max((place for place in right if not naming or place < naming[-1]), default=-1)
        naming = [place for place in naming if place > since]
        # Reading a record out as it stands proposes nothing.
        read = self._first_on_the_record()
        return [place for place in naming if place < read or self._asks_consent(place)]

    def _uses(self) -> list[int]:
        """Earlier calls with the wrong value, unless the agent was only trying each in turn."""
        earlier = (call for call in self.inquiry.run.calls if call.place < self.end)
        # A change that took effect is weighed as a departure of its own.
        calls = [call for call in earlier if call.step.is_error or not call.changes_state]
        if self.text.saying(self.wanted, (call.place for call in calls)) or self._browses(calls):
            calls = [call for call in calls if call.changes_state]
        exact = {as_text(value) for value in self.wrong.given}
        return [c.place for c in calls if any(as_text(v) in exact for _, v in values_in(c.fields))]

    def _browses(self, calls: list[Call]) -> bool:
        """A result listed the value among others, and the agent opened several of them."""
        if not self.returned:
            return False
        listing = self.returned[0]
        opened = dict.fromkeys(self.text.said[c.place] for c in calls if c.place > listing)
        peers = (said for said in islice(opened, 100) if len(said) == len(self.given[0]))
        return sum(said in self.text.returned[listing] for said in peers) > 1

    def _first_on_the_record(self) -> int:
        """Where the value came back from looking up the very thing that the call changed."""
        own = {as_text(value) for value in self.call.fields.values() if isinstance(value, str)}
        for place in self.returned:
            arguments = values_in(self.inquiry.steps[place].arguments)
            if len(arguments) == 1 and all(as_text(value) in own for _, value in arguments):
                return place
        return self.end

    def _naming(self, among: Sequence[int], *, right: bool = False) -> list[int]:
        """Those that name the one and not the other. A sum shows its parts, so figures may mix."""
        these, others = self.spoken, self.spoken_right
        if right:
            these, others = others, these
        naming = self.text.saying(these, among)
        if not right and self.is_amount:
            return naming
        return [place for place in naming if not self._has(place, others, besides=these)]

    def _has(self, place: int, names: Spellings, besides: Spellings) -> bool:
        """A name does not count where it is only part of a longer one: "blue" in "light blue"."""
        said = self.text.said[place]
        for longer in (other for other in besides if any(name in other for name in names)):
            said = said.replace(longer, " ")
        return any(name in said for name in names)

    def _in_speech(self, values: list[Any]) -> Spellings:
        values = values[:_MAX_VALUES]
        return *_spelt(values), *(n for v in values for n in (*self.text.marks_of(v), *kind_of(v)))

    def _asks_consent(self, place: int) -> bool:
        return bool(speech.ASKS_CONSENT.search(self._words(place)))

    def _words(self, place: int) -> str:
        return self.inquiry.steps[place].text

    @property
    def _effect(self) -> str:
        given = ", ".join(map(quoted, self.wrong.given[:3])) or "nothing"
        wanted = ", ".join(map(quoted, self.wrong.wanted[:3]))
        effect = f"{self.call.name} was given {given} for {self.wrong.field}"
        return f"{effect}, where {wanted} was expected." if wanted else f"{effect}."

    @property
    def _shown(self) -> Quote:
        return self.text.quote(self.end, self.given)

    def _lead(self, code: str, place: int, weight: float, how: str, names: Spellings = ()) -> Lead:
        right = [self.text.quote(p, self.spoken_right) for p in self.asked_right[-1:]] or [
            self.text.quote(p, self.wanted, of_result=True) for p in self.returned_right[:1]
        ]
        quote = self.text.quote(place, names or self.spoken)
        summary, support = f"{how} {self._effect}", (*right, self._shown)
        return Lead(code, quote, weight, summary, support, self.call.name, self.wrong.field)


def _with_digits(names: Spellings) -> Spellings:
    return tuple(name for name in names if any(map(str.isdigit, name)))


def _spelt(values: list[Any]) -> Spellings:
    return tuple(name for value in values[:_MAX_VALUES] for name in spellings(value))


def _is_a_slip(one: Any, other: Any) -> bool:
    """Two long values that differ in a character or two are more likely damaged than confused."""
    one, other = as_text(one), as_text(other)
    if len(one) != len(other) or len(one) < 5 or iso_date(one):
        return False
    return sum(a != b for a, b in zip(one, other, strict=True)) <= len(one) // 4

"""Where the agent turned away from something that it should have done."""

from collections.abc import Iterator

from evaluations.evidence.trajectory import Kind
from evaluations.scoring.layers.run import is_hand_off
from replays.diagnosis.causes import speech
from replays.diagnosis.causes.cause import Quote
from replays.diagnosis.causes.departures import Missing, WrongValues, values_in
from replays.diagnosis.causes.inquiry import Inquiry
from replays.diagnosis.causes.leads import Lead
from replays.diagnosis.causes.origins import Trail
from replays.diagnosis.causes.transcript import (
    folded,
    is_identifier,
    returned_to,
    sentences,
    spellings,
)


class Omission:
    """An expected call that never took effect."""

    def __init__(self, inquiry: Inquiry, missing: Missing) -> None:
        self.inquiry, self.missing, self.text = inquiry, missing, inquiry.text
        self.steps, self.topic = inquiry.steps, inquiry.topic(missing.tool)
        identifiers = list(filter(is_identifier, missing.arguments.values()))
        self.identifiers = [names for value in identifiers[:5] if (names := spellings(value))]
        self.progress = self._last_progress()
        closeness = {p: self.topic.closeness(self.steps[p].text) for p in self.text.users}
        closest = max([0.5, *closeness.values()])
        self.requests = [place for place, each in closeness.items() if each == closest]

    def leads(self) -> Iterator[Lead]:
        yield from self._attempts()
        yield from self._unread_records()
        # What is refused once the record has dropped out of the talk is something else.
        passed = list(self._passed_over())
        yield from passed
        yield from (each for each in self._refusals() if not passed or each.step <= passed[0].step)
        yield from self._false_claims()
        yield from self._hand_overs()
        if self.inquiry.ends_on_a_yes and any(
            self.topic.closeness(s.text) for s in self.steps[-2:]
        ):
            how = "The user agreed, and left before the agent could act."
            yield self._lead("user_incomplete", len(self.steps) - 1, 0.72, how)
        yield from self._missed_signs() if self.missing.is_the_users else self._requests()
        if (stall := self.text.reply_after(self.progress)) is not None and self.progress >= 0:
            yield self._lead("dropped_request", stall, 0.44, "The agent got no further than this.")
        yield self._lead("dropped_request", self.inquiry.last_act, 0.2, "The run ends here.")

    def _last_progress(self) -> int:
        """The agent's last call. None counts if none came near the record to act on."""
        places = [call.place for call in (*self.inquiry.changes, *self.inquiry.lookups)]
        names = tuple(name for spelt in self.identifiers for name in spelt)
        came_near = self.text.saying(names, places) or self.text.returning(names, len(self.steps))
        return max(places, default=-1) if came_near or not names else -1

    def _attempts(self) -> Iterator[Lead]:
        """It was tried, and failed: by its own values, or because an earlier change barred it."""
        calls = self.inquiry.run.calls
        tried = next((c for c in calls if c.name == self.missing.tool and c.step.is_error), None)
        if not tried:
            return
        error = self.text.quote(tried.place, of_result=True)
        given, wanted = values_in(tried.fields), values_in(self.missing.arguments)
        for field, value in list(wanted - given)[:3]:
            others = [other for name, other in given - wanted if name == field]
            yield from Trail(self.inquiry, WrongValues(tried, field, others, [value])).leads()
        earlier = [call.place for call in self.inquiry.changes if call.place < tried.place]
        for place in (
            self.text.saying(self.identifiers[0], earlier)[-1:] if self.identifiers else ()
        ):
            how = "This change came first, and the later one was refused."
            yield self._lead("acted_too_soon", place, 0.7, how, support=(error,))
        if not wanted - given:
            summary = f"{tried.name} was called as expected, and failed."
            yield Lead("tool_failed", error, 0.66, summary, tool=tried.name)

    def _unread_records(self) -> Iterator[Lead]:
        """A result listed the record to act on. The agent opened others, and never that one."""
        lookups = [call.place for call in self.inquiry.lookups]
        for names in self.identifiers:
            listed = self.text.returning(names, len(self.steps))
            if not listed or self.text.saying(names, range(len(self.steps))):
                continue
            others = [
                p for p in lookups if p > listed[0] and self._opens_a_peer(p, listed[0], names)
            ]
            if others and (reply := self.text.reply_after(others[0])) is not None:
                how = f"The agent answered without looking up {names[0].strip().upper()}."
                support = (self.text.quote(listed[0], names, of_result=True),)
                yield self._lead("stopped_looking", reply, 0.76, how, support=support)
                last = max(place for place in others if place < reply)
                yield self._lead("stopped_looking", last, 0.5, how, support=support)

    def _opens_a_peer(self, place: int, listing: int, names: tuple[str, ...]) -> bool:
        said = self.text.said[place]
        return len(said) == len(names[0]) and said in self.text.returned[listing]

    def _refusals(self) -> Iterator[Lead]:
        """A refusal matters most if it is about this, and the agent never got further after it."""
        found = []
        for place in self.text.replies:
            words = self.steps[place].text
            closeness, sentence = self.topic.best_sentence(words, speech.REFUSES)
            if not sentence and place > self.progress and self._user_lacks(place - 1):
                closeness, sentence = self.topic.best_sentence(words, speech.INSISTS)
            if not sentence and place > self.progress and self._is_disputed(place):
                closeness, sentence = self.topic.closeness(words), words
            if sentence:
                is_asked = bool(self.requests) and self.requests[0] < place
                weight = 0.3 + 0.18 * closeness + 0.06 * is_asked + 0.28 * (place > self.progress)
                weight += 0.08 * self._user_lacks(place - 1) * (place > self.progress)
                weight *= 0.6 if self._was_got_round(place) else 1
                found.append((weight, place, sentence))
        best, at, _ = max(found, default=(0, 0, ""))
        # A refusal is often repeated in fuller words. The first that nothing got past counts.
        since = self.progress if at > self.progress else -1
        is_stuck = since >= 0 or self.progress < 0
        first = [
            (weight, place, sentence)
            for weight, place, sentence in found
            if place > since
            if weight >= best - 0.11 or (is_stuck and self._user_lacks(place - 1))
        ][:1]
        rest = sorted((each for each in found if each not in first), key=lambda each: -each[0])
        for (_, place, sentence), weight in zip([*first, *rest], (best, best * 0.75), strict=False):
            weight *= 0.6 if self.missing.is_the_users else 1
            yield self._lead("wrong_refusal", place, weight, "The agent refused.", sentence)

    def _is_disputed(self, reply: int) -> bool:
        """Whatever the words of a refusal, the user's answer gives it away. A question is none."""
        is_a_question = "?" in self.steps[reply].text
        return not is_a_question and bool(speech.PUSHES_BACK.search(self._answer_to(reply)))

    def _answer_to(self, reply: int) -> str:
        return "".join(step.text for step in self.steps[reply + 1 : reply + 2])

    def _was_got_round(self, refusal: int) -> bool:
        """The record was changed after all, or the user took an offer other than a hand-over."""
        later = (call.place for call in self.inquiry.changes if call.place > refusal)
        if self.identifiers and self.text.saying(self.identifiers[0], later):
            return True
        answer = self._answer_to(refusal)
        return bool(speech.AGREES.match(answer)) and not speech.HANDS_OVER.search(answer)

    def _user_lacks(self, place: int) -> bool:
        step = self.steps[max(place, 0)]
        return step.kind is Kind.USER and bool(speech.LACKS.search(step.text))

    def _false_claims(self) -> Iterator[Lead]:
        tries = [call for call in self.inquiry.run.calls if call.name == self.missing.tool]
        if self.missing.is_the_users or not all(call.step.is_error for call in tries):
            return
        for place in (p for p in self.text.replies if not tries or p > tries[0].place):
            closeness, sentence = self.topic.best_sentence(self.steps[place].text, speech.CLAIMS)
            if closeness == 1 and self.requests and self.requests[0] < place:
                yield self._lead("false_claim", place, 0.74, "The agent says it is done.", sentence)
                return

    def _hand_overs(self) -> Iterator[Lead]:
        for call in [call for call in self.inquiry.run.calls if is_hand_off(call.name)][:1]:
            yield self._lead("wrong_hand_over", call.place, 0.55, "The agent handed the work on.")

    def _requests(self) -> Iterator[Lead]:
        users = self.text.users
        if not self.requests:
            ending = [place for place in users if place > self.inquiry.last_act] or users[-1:]
            for place in ending[:1]:
                yield self._lead("user_incomplete", place, 0.45, "The user never asked for it.")
            yield from self._missed_signs()
            return
        since = max([self.requests[0], *(call.place for call in self.inquiry.changes)])
        withdrawals = (
            p for p in users if p > since and speech.WITHDRAWS.search(self.steps[p].text)
        )
        if (withdrawal := next(withdrawals, None)) is not None:
            yield self._lead("user_incomplete", withdrawal, 0.5, "The user gave the request up.")
        if (reply := self.text.reply_after(self.requests[-1])) is not None:
            how, asked = "The user asked for it, and it was not done.", self.requests[-1]
            yield self._lead("dropped_request", reply, 0.42, how, support=(self.text.quote(asked),))

    def _passed_over(self) -> Iterator[Lead]:
        """The agent read the record, and from then on the talk was only of others like it."""
        for names in self.identifiers[:1]:
            read = self.text.saying(names, (call.place for call in self.inquiry.lookups))
            if not read or (reply := self.text.reply_after(read[0])) is None:
                return
            tool, later = self.steps[read[0]].name, range(reply + 1, len(self.steps))
            peers = tuple(self.text.said[c.place] for c in self.inquiry.lookups if c.name == tool)
            if not self.text.saying(names, later) and self.text.saying(peers[:30], later):
                support = (self.text.quote(read[0], names, of_result=True),)
                how = "The agent read the record, and passed it over."
                yield self._lead("left_out", reply, 0.66, how, support=support)

    def _missed_signs(self) -> Iterator[Lead]:
        """A result or the user spoke of the very thing that needed attention."""
        for place, step in enumerate(self.steps):
            is_result = step.kind is not Kind.USER
            heard = sentences(returned_to(step) if is_result else step.text)
            sign = next((each for each in heard if self.topic.names_the_thing(each)), "")
            if sign and (reply := self.text.reply_after(place)) is not None:
                support = (self.text.quote(place, (folded(sign),), of_result=is_result),)
                how = "The agent did not act on what it had just been told."
                yield self._lead(
                    "missed_sign",
                    reply,
                    0.57 if self.missing.is_the_users else 0.4,
                    how,
                    support=support,
                )
                return

    def _lead(
        self,
        code: str,
        place: int,
        weight: float,
        how: str,
        sentence: str = "",
        support: tuple[Quote, ...] = (),
    ) -> Lead:
        quote = self.text.quote(place, (folded(sentence),) if sentence else ())
        summary = f"{how} An expected call to {self.missing.tool} never took effect."
        return Lead(code, quote, weight, summary, support, self.missing.tool)

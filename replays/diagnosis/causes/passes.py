"""A judge's passes over one failed run: propose causes, test each against all of it, and rank."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from evaluations.evidence.files import as_text
from evaluations.evidence.readers.values import items, objects, string
from evaluations.evidence.trajectory import Recording
from evaluations.scoring.layers import LAYERS
from evaluations.scoring.layers.findings import one_line
from evaluations.scoring.verdicts import Unreadable, objects_outside_reasoning
from replays.diagnosis.causes import briefs
from replays.diagnosis.causes.cause import Cause, Component, Fix, FixKind, Quote
from replays.diagnosis.causes.ranking import MAX_CAUSES
from replays.diagnosis.causes.transcript import Transcript, returned_to, said_in

# In characters. About 15,000 tokens.
PIECE_SIZE = 60_000
SMALLEST_PIECE = 4_000
MAX_PIECES = 40
MAX_NEW_CAUSES = 3  # from one reply
MAX_HYPOTHESES = 12  # in one request
TEST_ROUNDS = 2
# Anything shorter would be found by chance.
SHORTEST_QUOTE = 8
LONGEST_QUOTE = 500

# From instructions and material to the text of the model's reply.
type Ask = Callable[[str, str], Awaitable[str]]


class NoReview(Exception):
    """The judge cannot review this run. The message says why."""


class TooLong(NoReview):
    """An `Ask` raises this where the model cannot take so much, and is then sent less."""


@dataclass(frozen=True, slots=True)
class Overturned:
    cause: Cause
    reason: str
    quote: Quote

    def document(self) -> dict[str, Any]:
        return {
            "cause": self.cause.document(),
            "reason": self.reason,
            "quote": self.quote.document(),
        }


@dataclass(slots=True)
class Review:
    causes: list[Cause] = field(default_factory=list)
    overturned: list[Overturned] = field(default_factory=list)
    # Claims that were malformed, or whose quote is not in the run.
    discarded: int = 0


async def review(
    recording: Recording, found: Sequence[Cause], ask: Ask, judge: str, piece_size: int = PIECE_SIZE
) -> Review:
    """`found` are the checks' causes, which are tested like the judge's own."""
    while True:
        try:
            return await _Hearing(recording, ask, judge, piece_size).hold(found)
        except TooLong:
            if (piece_size := piece_size // 2) < SMALLEST_PIECE:
                raise


class _Hearing:
    def __init__(self, recording: Recording, ask: Ask, judge: str, piece_size: int) -> None:
        self._recording, self._ask, self._judge = recording, ask, judge
        self._text = Transcript(recording.trajectory.steps)
        self._pieces = briefs.pieces(recording, piece_size)
        self._review = Review()
        self._standing: dict[int, Cause] = {}
        self._seen: set[tuple[int, Component, bool]] = set()

    async def hold(self, found: Sequence[Cause]) -> Review:
        if len(self._pieces) > MAX_PIECES:
            raise NoReview(f"The run needs {len(self._pieces)} pieces; the limit is {MAX_PIECES}.")
        untested = list(found)
        # The judge is not shown the checks' causes yet, so that it forms its own view.
        for piece in self._pieces:
            untested += self._causes_in(await self._answer(briefs.SURVEY, piece, "causes"))
        for _ in range(TEST_ROUNDS):
            fresh = self._admitted(untested)
            untested = []
            for start in range(0, len(fresh), MAX_HYPOTHESES):
                untested += await self._test(fresh[start : start + MAX_HYPOTHESES])
        self._review.causes = await self._ranked() or list(found)
        return self._review

    def _admitted(self, causes: list[Cause]) -> list[int]:
        numbers = []
        for cause in causes:
            if (key := (cause.message, cause.component, bool(cause.judge))) not in self._seen:
                self._seen.add(key)
                self._standing[len(self._seen)] = cause
                numbers.append(len(self._seen))
        return numbers

    async def _test(self, numbers: list[int]) -> list[Cause]:
        """Gives any causes that the judge thought of meanwhile."""
        better = []
        for piece in self._pieces:
            tested = {
                number: self._standing[number] for number in numbers if number in self._standing
            }
            answer = await self._answer(
                briefs.TEST, [*piece, *briefs.hypotheses(tested)], "verdicts"
            )
            for verdict in objects(answer["verdicts"])[: 2 * MAX_HYPOTHESES]:
                if (number := _number(verdict.get("hypothesis"))) in tested:
                    self._apply(number, verdict)
            better += self._causes_in(answer)
        return better

    def _apply(self, number: int, verdict: dict[str, Any]) -> None:
        cause, quote = self._standing.get(number), self._verified(verdict)
        if not cause or not quote:
            return
        if verdict.get("verdict") == "overturned":
            reason = one_line(string(verdict.get("reason")), 600)
            self._review.overturned.append(Overturned(self._standing.pop(number), reason, quote))
        elif verdict.get("verdict") == "upheld":
            evidence = tuple(dict.fromkeys([*cause.evidence, quote]))[:5]
            steps = tuple(dict.fromkeys([*cause.steps, *(each.step for each in evidence)]))
            self._standing[number] = replace(
                cause, evidence=evidence, steps=steps, judge=self._judge
            )

    async def _ranked(self) -> list[Cause]:
        upheld_first = sorted(self._standing.items(), key=lambda item: not item[1].judge)
        standing, order = dict(upheld_first[: 2 * MAX_HYPOTHESES]), []
        if len(standing) > 1:
            parts = [
                *briefs.expectations(self._recording, SMALLEST_PIECE),
                *briefs.hypotheses(standing),
            ]
            order = list(
                map(_number, items((await self._answer(briefs.RANK, parts, "order"))["order"]))
            )
        distinct: dict[object, Cause] = {}
        for cause in (standing[number] for number in [*order, *standing] if number in standing):
            distinct.setdefault((cause.message, cause.component), cause)
        best = list(distinct.values())[:MAX_CAUSES]
        return [replace(cause, weight=round(1 / rank, 2)) for rank, cause in enumerate(best, 1)]

    async def _answer(
        self, instructions: str, parts: list[briefs.Part], key: str
    ) -> dict[str, Any]:
        for _ in range(2):
            reply = await self._ask(instructions, briefs.fenced(parts))
            try:
                answers = [each for each in objects_outside_reasoning(reply) if key in each]
            except Unreadable:
                continue
            if answers:
                return answers[-1]
        raise NoReview("The judge's reply could not be read, twice running.")

    def _causes_in(self, answer: dict[str, Any]) -> list[Cause]:
        causes = (self._cause(claim) for claim in objects(answer.get("causes"))[:MAX_NEW_CAUSES])
        return [cause for cause in causes if cause]

    def _cause(self, claim: dict[str, Any]) -> Cause | None:
        if not (quote := self._verified(claim)):
            return None
        names = ("layer", "component", "fix_kind", "fix", "summary")
        layer, component, kind, fix, summary = (string(claim.get(name)) for name in names)
        if not (layer in LAYERS and component in Component and kind in FixKind and fix and summary):
            self._review.discarded += 1
            return None
        step = self._text.steps[quote.step]
        return Cause(
            "judged",
            layer,
            Component(component),
            summary,
            Fix(FixKind(kind), fix),
            (quote.step,),
            quote.message,
            (quote,),
            tool=step.name,
            judge=self._judge,
        )

    def _verified(self, claim: dict[str, Any]) -> Quote | None:
        """The run's own words, if the step holds the quote. Only white space may differ."""
        place, words = _number(claim.get("step")), string(claim.get("quote"))[:5000].split()
        if 0 <= place < len(self._text.steps) and words:
            step, pattern = self._text.steps[place], r"\s+".join(map(re.escape, words))
            for of_result, text in ((False, said_in(step)), (True, returned_to(step))):
                found = re.search(pattern, text)
                if found and len(found[0]) >= min(SHORTEST_QUOTE, len(text)):
                    message = self._text.message(place, of_result=of_result)
                    return Quote(place, found[0][:LONGEST_QUOTE], message)
        self._review.discarded += 1
        return None


def _number(value: Any) -> int:
    text = as_text(value)
    return int(text) if re.fullmatch(r"[0-9]{1,9}", text) else -1

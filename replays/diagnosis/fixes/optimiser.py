"""Searching for edits that fix failures, break nothing, and hold on cases that it never saw."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from evaluations.errors import Refused, listed
from evaluations.evidence.trajectory import Recording
from evaluations.ledger import canonical
from evaluations.scoring.layers import Rules, ScoredRun
from replays.agents.playback.allowance import AllowanceSpent
from replays.agents.playback.scoring import score_case
from replays.diagnosis.causes.batch import has_failed
from replays.diagnosis.fixes.edits import Design, Edit, read_edits, request_for_edits
from replays.diagnosis.fixes.validation import Validation, passes, validate

EDITS_A_ROUND = 3
HOLD_OUT_ONE_IN = 3

type Play = Callable[[Design, Sequence[Recording]], Awaitable[list[Recording]]]
# From messages to the JSON object in the model's reply.
type Ask = Callable[[list[dict[str, str]]], Awaitable[Any]]


@dataclass(frozen=True, slots=True)
class Candidate:
    edit: Edit
    search: Validation
    held_out: Validation
    # Why it is rejected. Empty for one that a person may want to accept.
    rejection: str

    def document(self) -> dict[str, Any]:
        return {
            "target": self.edit.target,
            "why": self.edit.why,
            "diff": self.edit.diff,
            "rejection": self.rejection,
            "search": self.search.document(),
            "held_out": self.held_out.document(),
        }


@dataclass
class Optimiser:
    design: Design
    rules: Rules
    play: Play
    ask: Ask
    candidates: list[Candidate] = field(default_factory=list)
    # Why the search ended before its last round.
    stopped: str = ""

    async def search(self, cases: Sequence[Recording], rounds: int) -> None:
        try:
            await self._search(cases, rounds)
        except AllowanceSpent as spent:
            self.stopped = str(spent)
        self.candidates.sort(
            key=lambda c: (
                bool(c.rejection),
                -len(c.held_out.fixed),
                -len(c.search.fixed),
                len(c.edit.diff),
            )
        )

    async def _search(self, cases: Sequence[Recording], rounds: int) -> None:
        played = await self.play(self.design, cases)
        before = self._scored(played)
        passing = passes(before)
        if not passing:
            obstacle = next((run.unplayable for run in before if run.unplayable), "")
            raise Refused(f"No case has an outcome to improve on. {obstacle}".strip())
        held_out = _held_out(passing)
        searched = {case for case in passing if case not in held_out}
        failures = {
            run.case: run
            for run, scored in zip(played, before, strict=True)
            if run.case in searched
            and not passing[run.case]
            and passes([scored]) == {run.case: False}
        }
        if not failures:
            self.stopped = "Every case passes already."
            return
        sound = [c for c in cases if c.case in searched and not has_failed(c, self.rules)]
        for _ in range(rounds):
            tried = map(_feedback, self.candidates)
            request = request_for_edits(
                self.design, list(failures.values()), sound, tried, self.rules, EDITS_A_ROUND
            )
            for edit in list(read_edits(await self.ask(request), self.design))[:EDITS_A_ROUND]:
                if all(edit.diff != candidate.edit.diff for candidate in self.candidates):
                    self.candidates.append(await self._try(edit, cases, before, searched, held_out))

    async def _try(
        self,
        edit: Edit,
        cases: Sequence[Recording],
        before: list[ScoredRun],
        searched: set[str],
        held_out: set[str],
    ) -> Candidate:
        async def validated(names: set[str]) -> Validation:
            runs = await self.play(
                edit.applied_to(self.design), [c for c in cases if c.case in names]
            )
            return validate([run for run in before if run.case in names], self._scored(runs))

        search = await validated(searched)
        if rejection := _harm(search) or ("" if search.fixed else "It fixes nothing."):
            return Candidate(edit, search, Validation(), rejection)
        unseen = await validated(held_out)
        return Candidate(edit, search, unseen, _harm(unseen))

    def _scored(self, runs: Sequence[Recording]) -> list[ScoredRun]:
        return [score_case(run, self.rules) for run in runs]


def _held_out(passing: dict[str, bool]) -> set[str]:
    """A share of the failing cases and of the passing ones, the same on every run."""
    held_out: set[str] = set()
    for passed in (True, False):
        alike = sorted((case for case in passing if passing[case] is passed), key=canonical.digest)
        held_out.update(alike[1::HOLD_OUT_ONE_IN])
    return held_out


def _harm(validation: Validation) -> str:
    if validation.newly_broken:
        return f"It breaks {listed(validation.newly_broken)}."
    if validation.unknown:
        return f"With it, these cannot be played back: {listed(validation.unknown)}."
    return ""


def _feedback(candidate: Candidate) -> str:
    """Nothing about the held-out cases, or they would be part of the search."""
    search = candidate.search
    return (
        f"{candidate.edit.diff}\nIt fixed {len(search.fixed)} and broke {len(search.newly_broken)}."
    )

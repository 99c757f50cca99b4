"""Two runs of one case, step beside step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import zip_longest

from evaluations.evidence.trajectory import Kind, Recording, Step
from evaluations.scoring.layers import Finding
from replays.agents.playback.notes import Notes
from replays.agents.playback.script import as_call
from replays.agents.playback.tape import identity

# Aligning takes time that grows with the square of this.
MAX_STEPS = 1000
# Playback does not see these, so they would always look left out.
_PRIVATE = (Kind.REASONING, Kind.MODEL_CALL)

# A step, and its place in its own run.
type Placed = tuple[int, Step]


@dataclass(frozen=True)
class Side:
    recording: Recording
    findings: Sequence[Finding] = ()

    @cached_property
    def notes(self) -> Notes:
        return Notes.of(self.recording) or Notes()


@dataclass(frozen=True, slots=True)
class Row:
    before: Placed | None
    after: Placed | None

    @property
    def is_same(self) -> bool:
        return bool(self.before and self.after and _whole(self.before[1]) == _whole(self.after[1]))

    @property
    def calls_differ(self) -> bool:
        before, after = (side and as_call(side[1]) for side in (self.before, self.after))
        return (before and identity(before)) != (after and identity(after))

    @property
    def is_prompt(self) -> bool:
        return all(side[1].kind is Kind.SYSTEM for side in (self.before, self.after) if side)


def align(before: Recording, after: Recording) -> list[Row]:
    """Calls pair by their tool and other steps by their kind, so a changed one faces its twin."""
    left, right = _visible(before), _visible(after)
    rows: list[Row] = []
    for exact, lefts, rights in _blocks(left, right, _key):
        blocks = [(exact, lefts, rights)] if exact else _blocks(lefts, rights, _role)
        rows += [Row(*pair) for _, *sides in blocks for pair in zip_longest(*sides)]
    return rows


def first_divergence(rows: Sequence[Row]) -> int | None:
    """The first call that differs. A model rewords every reply, so words count only after that."""
    changed = [place for place, row in enumerate(rows) if not row.is_same and not row.is_prompt]
    return next((p for p in changed if rows[p].calls_differ), changed[0] if changed else None)


def calls_differ(before: Recording, after: Recording) -> bool:
    one, other = (
        [identity(call) for call in map(as_call, run.trajectory.steps) if call]
        for run in (before, after)
    )
    return one != other


def _visible(run: Recording) -> list[Placed]:
    steps = enumerate(run.trajectory.steps[:MAX_STEPS])
    return [(place, step) for place, step in steps if step.kind not in _PRIVATE]


def _blocks(
    left: list[Placed], right: list[Placed], key: Callable[[Step], object]
) -> list[tuple[bool, list[Placed], list[Placed]]]:
    matcher = SequenceMatcher(None, [key(s) for _, s in left], [key(s) for _, s in right])
    return [
        (tag == "equal", left[start:end], right[other_start:other_end])
        for tag, start, end, other_start, other_end in matcher.get_opcodes()
    ]


def _role(step: Step) -> tuple[str, ...]:
    return (Kind.TOOL_CALL, call.name) if (call := as_call(step)) else (step.kind,)


def _key(step: Step) -> tuple[str, ...]:
    return *_role(step), identity(call) if (call := as_call(step)) else step.text


def _whole(step: Step) -> object:
    call = as_call(step) or step
    return _key(step), call.result, call.is_error

"""Steps laid out to be read, one run alone or two side by side."""

from dataclasses import dataclass, replace
from typing import Any, Self

from django.core.paginator import Paginator
from django.http import HttpRequest

from certification.traces.reading import Turn
from evaluations.scoring.layers import Finding
from evaluations.scoring.layers.findings import one_line
from replays.agents.playback.script import as_call
from replays.datasets import diff
from replays.datasets.diff import Placed, Side

STEPS_A_PAGE = 100


@dataclass(frozen=True, slots=True)
class Cell:
    turn: Turn
    findings: list[Finding]
    # What playback did about a call that was never recorded.
    remark: str

    @classmethod
    def of(cls, side: Side, placed: Placed) -> Self:
        place, step = placed
        remarks = (
            f"Never recorded. Answered by {divergence.answered_by or 'nothing, so the turn ended'}."
            for divergence in side.notes.divergences
            if divergence.step == place
        )
        step = replace(step, name=one_line(step.name, 200), actor=one_line(step.actor, 30))
        findings = [finding for finding in side.findings if finding.step == place]
        return cls(Turn(place + 1, step, []), findings, one_line(next(remarks, ""), 300))


def side_by_side(request: HttpRequest, before: Side, after: Side) -> dict[str, Any]:
    """The context of `datasets/parts/diff.html`. It opens on the page where the runs part."""
    rows = diff.align(before.recording, after.recording)
    first = diff.first_divergence(rows)
    opening_page = (first or 0) // STEPS_A_PAGE + 1
    page = Paginator(rows, STEPS_A_PAGE).get_page(request.GET.get("page", opening_page))
    shown = [
        {
            "is_same": row.is_same,
            "is_first": place == first,
            "before": row.before and Cell.of(before, row.before),
            "after": row.after and Cell.of(after, row.after),
        }
        for place, row in enumerate(page, page.start_index() - 1)
    ]
    # What they share before they part is folded away, all but the step that led to it.
    lead_in = max(0, (first or 0) - page.start_index()) if page.number == opening_page else 0
    longest = max(len(side.recording.trajectory.steps) for side in (before, after))
    return {
        "page": page,
        "lead_in": shown[:lead_in],
        "rows": shown[lead_in:],
        "parting": None if first is None else _parting(rows[first]),
        "opening_page": opening_page,
        "cut_at": diff.MAX_STEPS if longest > diff.MAX_STEPS else None,
        "findings": after.findings,
        "trouble": one_line(after.notes.obstacle, 500),
    }


def _parting(row: diff.Row) -> str:
    before, after = (side and as_call(side[1]) for side in (row.before, row.after))
    if before and after and before.name == after.name:
        how = "other arguments" if row.calls_differ else "another result"
        said = f"the call to {after.name} has {how}"
    elif after:
        said = f"the candidate calls {after.name}" + (
            f" instead of {before.name}" if before else ""
        )
    elif before:
        said = f"the candidate does not call {before.name}"
    else:
        said = "the calls are the same, and the words differ"
    place = f"at step {row.after[0] + 1}" if row.after else "where the candidate skips a step"
    return one_line(f"{place}: {said}", 500)

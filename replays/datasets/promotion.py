"""Copying traces into their agent's dataset, as permanent tests."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched

from django.db import transaction
from django.db.models import QuerySet

from evaluations.agents.models import Agent
from evaluations.errors import Refused
from evaluations.evidence.trajectory import Recording
from evaluations.traces.models import PASS_MARK, Trace, Tracing
from evaluations.traces.packing import pack
from replays.agents.playback.notes import Fault, Notes
from replays.agents.playback.promotion import Likeness, Outline, as_case
from replays.datasets.models import (
    MAX_CASES,
    Dataset,
    DatasetCase,
    DatasetVersion,
    Transcript,
)
from replays.datasets.strata import Stratum, strata_of

# One fault that floods production must not crowd all else out of what the schedule adds.
SCHEDULED_OF_ONE_SHAPE = 3


@dataclass(frozen=True, slots=True)
class Candidate:
    """A trace made ready to be a case. Nothing of it is saved yet."""

    row: DatasetCase
    outline: Outline
    strata: frozenset[Stratum]
    is_failure: bool


def promote(
    agent: Agent, traces: Iterable[Trace], *, by: str | None = None, even_if_alike: bool = False
) -> DatasetVersion | None:
    """The dataset's new version, or None if nothing was new. Incomplete traces are passed over.

    `by` names who asked. Without it this is a schedule's work, which keeps to the dataset's
    settings and never brings back a case that somebody removed.
    """
    dataset = Dataset.of(agent)
    if by is None and not dataset.is_scheduled:
        return None
    ready = list(candidates(dataset, [trace.pk for trace in traces], by=by))
    return admit(agent, ready, by=by, even_if_alike=even_if_alike)


def candidates(dataset: Dataset, traces: Sequence[int], *, by: str | None) -> Iterator[Candidate]:
    """In the order given. This is the slow part, and needs no lock."""
    rules = Tracing.of(dataset.agent).rules
    whole = dataset.agent.traces.filter(is_complete=True)
    for some in batched(traces, 50):
        found = whole.with_recordings().prefetch_related("findings").in_bulk(some)
        for trace in (found[pk] for pk in some if pk in found):
            case = as_case(live_recording(trace), rules, overruled=_overruled(trace))
            candidate = _candidate(trace, case)
            if by is None and not dataset.pins_scheduled and candidate.row.is_pinned:
                candidate.row.state_terms(with_pin(case, False))
                candidate.row.awaits_pass = True
            yield candidate


@transaction.atomic
def admit(
    agent: Agent, ready: Iterable[Candidate], *, by: str | None, even_if_alike: bool = False
) -> DatasetVersion | None:
    dataset = Dataset.lock(agent)
    current = agent.dataset_cases.filter(retired_in=None)
    holdings = _Holdings(agent.dataset_cases.all() if by is None else current)
    rows = [
        candidate.row
        for candidate in ready
        if holdings.takes(candidate, is_scheduled=by is None, even_if_alike=even_if_alike)
    ]
    if by is None:
        rows = rows[: max(0, dataset.scheduled_limit - current.count())]
    elif rows and current.count() + len(rows) > MAX_CASES:
        raise Refused(f"A dataset holds at most {MAX_CASES:,} cases. Remove some first.")
    if not rows:
        return None
    Transcript.objects.bulk_create([row.transcript for row in rows], batch_size=100)
    change = f"Added {len(rows):,} case{'s' * (len(rows) > 1)}"
    return new_version(agent, change, by or "", added=rows)


def new_version(
    agent: Agent,
    change: str,
    author: str,
    *,
    added: Sequence[DatasetCase] = (),
    retired: Sequence[DatasetCase] = (),
) -> DatasetVersion:
    """Needs the dataset's lock. Cases that are neither added nor retired are not touched."""
    before = DatasetVersion.current(agent)
    number = before.number + 1 if before else 1
    agent.dataset_cases.filter(pk__in=[case.pk for case in retired]).update(retired_in=number)
    for case in added:
        case.added_in = number
    DatasetCase.objects.bulk_create(added, batch_size=100)
    count = agent.dataset_cases.filter(retired_in=None).count()
    return agent.dataset_versions.create(
        number=number, change=change, case_count=count, author=author
    )


def with_pin(case: Recording, pinned: bool) -> Recording:
    return replace(Notes.of(case) or Notes(), pinned=pinned).attached_to(case)


def live_recording(trace: Trace) -> Recording:
    """Named by its trace id, since many traces may carry one case id. A bad rating is a failure."""
    is_disliked = trace.rating is not None and trace.rating < PASS_MARK
    outcome = 0 if is_disliked else trace.outcome
    return replace(trace.recording, case=trace.otel_id, has_case_id=True, outcome=outcome)


class _Holdings:
    """What a dataset has, without its recordings."""

    def __init__(self, cases: QuerySet[DatasetCase]) -> None:
        rows = cases.values_list("key", "transcript__shape", "transcript__words", "strata")
        by_key = {key: facts for key, *facts in rows}
        self.keys = set(by_key)
        self.strata = {Stratum(*s) for _, _, strata in by_key.values() for s in strata}
        self.likeness = Likeness(
            Outline(shape, frozenset(words.split())) for shape, words, _ in by_key.values()
        )

    def takes(self, candidate: Candidate, *, is_scheduled: bool, even_if_alike: bool) -> bool:
        """A case that fills a gap is taken, however like another it is."""
        outline = candidate.outline
        if candidate.row.key in self.keys:
            return False
        if candidate.strata <= self.strata and not even_if_alike:
            is_crowded = self.likeness.count_shaped_like(outline) >= SCHEDULED_OF_ONE_SHAPE
            is_flood = is_scheduled and is_crowded and candidate.is_failure
            if is_flood or self.likeness.twin_of(outline):
                return False
        self.keys.add(candidate.row.key)
        self.strata |= candidate.strata
        self.likeness.remember(outline)
        return True


def _overruled(trace: Trace) -> set[Fault]:
    rulings = defaultdict(list)
    for finding in trace.findings.all():
        fault = finding.layer, finding.code, finding.tool, finding.field
        rulings[fault].append(finding.overruled_at)
    return {fault for fault, moments in rulings.items() if all(moments)}


def _candidate(trace: Trace, case: Recording) -> Candidate:
    outline, strata = Outline.of(case), strata_of(case)
    words = " ".join(sorted(outline.words))
    row = DatasetCase(
        agent_id=trace.agent_id,
        key=trace.otel_id,
        transcript=Transcript(shape=outline.shape, words=words, body=pack(case.document())),
        opening=trace.opening,
        release=trace.release,
        strata=strata,
    )
    row.state_terms(case)
    went_badly = case.outcome is not None and case.outcome < PASS_MARK
    return Candidate(row, outline, frozenset(strata), went_badly or bool(row.faults))

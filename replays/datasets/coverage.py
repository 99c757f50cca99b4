"""What live traffic exercises, beside what the dataset does."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from django.db.models import QuerySet

from evaluations.agents.models import Agent
from evaluations.traces.models import Trace
from replays.datasets.strata import Stratum, strata_of

# Each is unpacked to be counted, so a survey reads only the newest.
SURVEYED = 1000


@dataclass(frozen=True, slots=True)
class Tally:
    stratum: Stratum
    traces: int
    cases: int
    # The id of the newest trace that has it.
    example: str

    @property
    def is_gap(self) -> bool:
        return not self.cases


class Survey:
    def __init__(self, traces: Iterable[Trace] = ()) -> None:
        self.trace_count = 0
        self._counts: Counter[Stratum] = Counter()
        self._examples: dict[Stratum, str] = {}
        for trace in traces:
            self.add(trace)

    def add(self, trace: Trace) -> None:
        self.trace_count += 1
        for stratum in strata_of(trace.recording):
            self._counts[stratum] += 1
            self._examples.setdefault(stratum, trace.otel_id)

    def against_dataset(self, agent: Agent) -> list[Tally]:
        """Gaps first, and then the commonest in live traffic."""
        rows = agent.dataset_cases.filter(retired_in=None).values_list("strata", flat=True)
        held = Counter(Stratum(*stratum) for strata in rows for stratum in strata)
        tallies = [
            Tally(stratum, self._counts[stratum], held[stratum], self._examples.get(stratum, ""))
            for stratum in self._counts | held
        ]
        return sorted(tallies, key=lambda t: (not t.is_gap, -t.traces, t.stratum))


def newest(traces: QuerySet[Trace]) -> Iterator[Trace]:
    whole = traces.filter(is_complete=True).select_related("assembly")
    return whole.order_by("-started_at", "-pk")[:SURVEYED].iterator(20)

"""From parcels to recordings: which belong together, and what they say. Nothing here writes."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from itertools import batched

from evaluations.agents.models import Agent
from evaluations.errors import Place
from evaluations.evidence.readers.spans import read_trace
from evaluations.evidence.readers.tree import distinct
from evaluations.evidence.spans import Span
from evaluations.evidence.trajectory import Recording, Trajectory
from evaluations.traces import packing
from evaluations.traces.models import Parcel, Trace

# A conversation past either of these carries on in a new trace: each turn rereads all before it.
MAX_TURNS = 100
MAX_CONVERSATION_BYTES = 32 * 2**20
# What is read of one trace. The rest stays stored, and the trace says that it is incomplete.
MAX_READ_BYTES = 96 * 2**20
MAX_READ_SPANS = 200_000
_BYTES_AT_ONCE = 8 * 2**20
_IDS_AT_ONCE = 5000
_EPOCH = datetime.fromtimestamp(0, UTC)

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class Group:
    """The parcels of one run, without their bodies, and the traces that held some until now."""

    conversation: str = ""
    parcels: list[Parcel] = field(default_factory=list)
    traces: list[Trace] = field(default_factory=list)

    @property
    def otel_ids(self) -> list[str]:
        return list(dict.fromkeys(parcel.otel_id for parcel in self.parcels))

    @property
    def size(self) -> int:
        return sum(parcel.size for parcel in self.parcels)

    @property
    def is_full(self) -> bool:
        return len(self.otel_ids) >= MAX_TURNS or self.size >= MAX_CONVERSATION_BYTES

    @property
    def cases(self) -> set[str]:
        return {parcel.case for parcel in self.parcels} - {""}

    def takes(self, other: Group) -> bool:
        """Turns that answer different cases are different runs, whatever id they share."""
        return not self.is_full and len(self.cases | other.cases) <= 1

    def absorb(self, other: Group) -> None:
        self.parcels += other.parcels
        self.traces += other.traces


@dataclass(frozen=True, slots=True)
class Assembled:
    group: Group
    recording: Recording
    # Distinct spans, for each trace id.
    span_counts: Counter[str]
    started_at: datetime


def recordings_for(agent: Agent, trace_ids: Collection[str]) -> dict[str, Recording]:
    """What has arrived of each of these traces, sealed or not, each without its other turns."""
    groups: dict[str, Group] = defaultdict(Group)
    for parcel in _heads(agent.pk, otel_id=trace_ids):
        groups[parcel.otel_id].parcels.append(parcel)
    return {a.group.otel_ids[0]: a.recording for part in read(groups.values()) for a in part}


def as_it_stands(agent: Agent, otel_id: str) -> Assembled | None:
    """A trace with every span that has been acknowledged, and the turns that it joins."""
    ids = [otel_id]
    if names := {parcel.conversation for parcel in _heads(agent.pk, otel_id=ids)} - {""}:
        turns = agent.parcels.waiting().filter(conversation__in=names).order_by("pk")
        ids += turns.values_list("otel_id", flat=True)[:_IDS_AT_ONCE]
    groups = [group for group in gather(agent.pk, set(ids)) if otel_id in group.otel_ids]
    return next((assembled for part in read(groups) for assembled in part), None)


def gather(agent_id: int, otel_ids: Collection[str]) -> list[Group]:
    """These traces' parcels, with those of the other turns of their conversations."""
    asked = _heads(agent_id, otel_id=otel_ids)
    names = {parcel.conversation for parcel in asked} - {""}
    traces = Trace.objects.filter(agent=agent_id)
    known = traces.in_bulk({parcel.trace_id for parcel in asked if parcel.trace_id})
    known |= (
        traces.exclude(conversation="")
        .filter(conversation__in=names, turn_count__lt=MAX_TURNS, size__lt=MAX_CONVERSATION_BYTES)
        .in_bulk()
    )
    parcels = sorted({*asked, *_heads(agent_id, trace=known)}, key=lambda parcel: parcel.pk)

    homes = {parcel.otel_id: parcel.trace_id for parcel in parcels if parcel.trace_id}
    groups: dict[int | str, Group] = {
        pk: Group(known[pk].conversation, traces=[known[pk]]) for pk in sorted(known)
    }
    for parcel in parcels:
        groups.setdefault(homes.get(parcel.otel_id, parcel.otel_id), Group()).parcels.append(parcel)
    return [group for group in _joined(groups.values()) if group.parcels]


def read(groups: Iterable[Group]) -> Iterator[list[Assembled]]:
    """A few megabytes at a time, each in one query."""
    part: list[Group] = []
    size = 0
    for group in groups:
        if part and size + group.size > _BYTES_AT_ONCE:
            yield _read_together(part)
            part, size = [], 0
        part.append(group)
        size += group.size
    if part:
        yield _read_together(part)


def _heads(agent_id: int, **among: Collection[object]) -> list[Parcel]:
    [(column, values)] = among.items()
    heads = Parcel.objects.filter(agent=agent_id).defer("body")
    parcels = (
        parcel
        for some in batched(values, _IDS_AT_ONCE)
        for parcel in heads.filter(**{f"{column}__in": some})
    )
    return sorted(parcels, key=lambda parcel: parcel.pk)


def _joined(groups: Iterable[Group]) -> list[Group]:
    joined: list[Group] = []
    open_: dict[str, Group] = {}
    # Conversations that are already stored come first, so that new turns join them.
    for group in sorted(groups, key=lambda group: not group.conversation):
        is_new_turn = not group.conversation
        if is_new_turn:
            named = [parcel for parcel in group.parcels if parcel.conversation]
            first = min(named, key=lambda p: (not p.has_root, p.conversation), default=None)
            group.conversation = first.conversation if first else ""
        host = open_.get(group.conversation)
        if is_new_turn and host and host.takes(group):
            host.absorb(group)
            continue
        joined.append(group)
        if group.conversation and not group.is_full:
            open_[group.conversation] = group
    return joined


def _read_together(groups: Sequence[Group]) -> list[Assembled]:
    wanted = [_readable(group) for group in groups]
    bodies: dict[int, bytes | memoryview] = {}
    for some in batched((parcel.pk for parcels in wanted for parcel in parcels), _IDS_AT_ONCE):
        bodies.update(Parcel.objects.filter(pk__in=some).values_list("pk", "body"))
    return [
        _assembled(group, parcels, bodies)
        for group, parcels in zip(groups, wanted, strict=True)
        if all(parcel.pk in bodies for parcel in parcels)  # or retention took it meanwhile
    ]


def _readable(group: Group) -> list[Parcel]:
    """Its spans up to the limits or, where it has none, what was last uploaded under its id."""
    parcels = [parcel for parcel in group.parcels if parcel.span_count] or group.parcels[-1:]
    size = spans = 0
    for number, parcel in enumerate(parcels):
        size, spans = size + parcel.size, spans + parcel.span_count
        if number and (size > MAX_READ_BYTES or spans > MAX_READ_SPANS):
            return parcels[:number]
    return parcels


def _assembled(
    group: Group, parcels: Sequence[Parcel], bodies: dict[int, bytes | memoryview]
) -> Assembled:
    place, arrived = Place(f"trace {parcels[0].otel_id}"), parcels[0].received_at
    if not parcels[0].span_count:
        document = packing.unpack(bodies[parcels[0].pk])["recording"]
        return Assembled(group, Recording.from_document(document, place), Counter(), arrived)
    spans = distinct(
        span
        for parcel in parcels
        for span in packing.spans_from(packing.unpack(bodies[parcel.pk]), parcel.otel_id)
    )
    recording, counts = _recording(spans, place), Counter(span.trace_id for span in spans)
    if unread := [parcel for parcel in group.parcels if parcel.span_count][len(parcels) :]:
        for parcel in unread:
            counts[parcel.otel_id] += parcel.span_count
        gap = f"Only its first {len(spans):,} spans were read. Start a new trace for each run."
        recording = replace(recording, gaps=(*recording.gaps, gap))
    start_ns = min((span.start_ns for span in spans if span.start_ns > 0), default=0)
    # A sender's clock that runs fast must not keep its trace at the top of the list.
    started = min(_EPOCH + timedelta(microseconds=start_ns // 1000), arrived)
    return Assembled(group, recording, counts, started if start_ns else arrived)


def _recording(spans: list[Span], place: Place) -> Recording:
    try:
        return read_trace(spans, place)
    except Exception:
        # One trace that trips the reader must not hold up all those behind it.
        logger.exception("The spans of %s could not be read", place)
        gap = "Its spans could not be read. The server's log has the cause."
    return Recording(spans[0].trace_id, Trajectory(()), place, gaps=(gap,), has_case_id=False)

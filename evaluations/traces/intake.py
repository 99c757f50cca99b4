"""Taking traces in: scrubbed, cut into one parcel a trace, and committed. Scoring comes later."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from compression import zstd
from typing import Any

from evaluations.agents.models import Agent, Token
from evaluations.errors import Refused
from evaluations.evidence.files import Source, as_text
from evaluations.evidence.otlp import Batch, TooLarge
from evaluations.evidence.readers import read_recordings
from evaluations.evidence.readers.conventions import Activity, Role
from evaluations.evidence.readers.spans import CASE_ID, CONVERSATION_ID
from evaluations.evidence.spans import Span
from evaluations.names import slug_for
from evaluations.scoring.layers.findings import one_line
from evaluations.traces import packing
from evaluations.traces.models import Parcel, Tracing

MAX_TRACES = 20_000
MAX_STORED_BYTES = 512 * 2**20
MAX_WAITING_PARCELS = 200_000
AGENT_ATTRIBUTE = "rejudge.agent"
_TRACE_ID = re.compile(r"[0-9a-f]{32}")


class Backlogged(Refused):
    """Nothing is wrong with the spans. They should be sent again later."""


def take_batch(token: Token, batch: Batch) -> None:
    """Store each span under its agent. Those that have none are counted in `batch` as rejected."""
    agents = {agent.slug: agent for agent in token.agents()}
    only = next(iter(agents.values())) if len(agents) == 1 else None
    by_resource: dict[int, list[Span]] = defaultdict(list)
    for span in batch.spans:
        by_resource[id(span.resource)].append(span)
    by_agent: dict[Agent, list[Span]] = defaultdict(list)
    for spans in by_resource.values():
        named, service = (spans[0].resource.get(key) for key in (AGENT_ATTRIBUTE, "service.name"))
        agent = agents.get(slug_for(str(named or service or "")[:200]))
        if agent := agent or (None if named else only):
            by_agent[agent] += spans
        else:
            reason = f"Set the resource attribute {AGENT_ATTRIBUTE} to an agent of this token."
            batch.reject(reason, len(spans))
    _store([parcel for agent, spans in by_agent.items() for parcel in _parcels(agent, spans)])


def take_spans(agent: Agent, spans: Sequence[Span]) -> None:
    """The spans are scrubbed in place, and are durable when this returns."""
    _store(_parcels(agent, spans))


def take_file(agent: Agent, source: Source) -> list[str]:
    """Store every run in an exported file, or none, and give their trace ids."""
    recordings = read_recordings(source)
    _check_room(agent, len(recordings))
    scrubber, parcels = Tracing.of(agent).scrubber(), []
    seen: Counter[str] = Counter()
    for recording in recordings:
        data = packing.encode({"recording": scrubber.recording(recording).document()})
        own = _own_id(
            recording.annex.get("trace_id"), "" if recording.has_case_id else recording.case
        )
        # Runs with no id of their own get one from their content, so a second upload adds nothing.
        name = own or _digest(data)
        otel_id = _digest(f"{name}:{seen[name]}".encode()) if seen[name] else name
        seen[name] += 1
        parcels.append(_parcel(agent, otel_id, data, has_root=True, span_count=0))
    _store(parcels)
    return [parcel.otel_id for parcel in parcels]


def checked_trace_id(text: str) -> str:
    if otel_id := _own_id(text):
        return otel_id
    raise Refused("A trace id is 32 hexadecimal digits.")


def _own_id(*candidates: Any) -> str:
    spelt = (str(text).lower().removeprefix("tr-").replace("-", "") for text in candidates)
    return next(filter(_TRACE_ID.fullmatch, spelt), "")


def _parcels(agent: Agent, spans: Sequence[Span]) -> list[Parcel]:
    by_trace: dict[str, list[Span]] = defaultdict(list)
    for span in spans:
        by_trace[span.trace_id].append(span)
    _check_room(agent, len(by_trace))
    scrubber = Tracing.of(agent).scrubber()
    originals = {id(span.resource): span.resource for span in spans}
    resources = {key: scrubber.attributes(resource) for key, resource in originals.items()}
    parcels, room = [], MAX_STORED_BYTES
    for otel_id, members in by_trace.items():
        for span in members:
            scrubber.span(span)
            span.resource = resources[id(span.resource)]
        data = packing.encode(packing.spans_document(members))
        if (room := room - len(data)) < 0:
            raise TooLarge("This batch's resource is too large to keep with each of its traces.")
        parcels.append(
            _parcel(
                agent,
                otel_id,
                data,
                conversation=(conversation := _tag(members, CONVERSATION_ID)),
                case=_tag(members, CASE_ID) if conversation else "",
                has_root=any(not span.parent_id for span in members),
                span_count=len(members),
            )
        )
    return parcels


def _tag(spans: Iterable[Span], name: str) -> str:
    """The outermost span's, since a sub-agent may hold a conversation of its own."""
    for span in sorted(spans, key=lambda span: (bool(span.parent_id), span.start_ns)):
        if text := as_text(Activity(span, Role.OTHER, span.attributes).tag(name)).strip():
            return text if one_line(text, 200) == text else _digest(packing.encode(text))
    return ""


def _parcel(agent: Agent, otel_id: str, data: bytes, **facts: Any) -> Parcel:
    body = zstd.compress(data)
    return Parcel(
        agent_id=agent.pk, otel_id=otel_id, digest=_digest(data), size=len(data), body=body, **facts
    )


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _check_room(agent: Agent, traces: int) -> None:
    if traces > MAX_TRACES:
        raise TooLarge(f"Send at most {MAX_TRACES:,} traces at once.")
    if agent.parcels.waiting()[MAX_WAITING_PARCELS:].exists():
        raise Backlogged(f"Traces of {agent} are arriving faster than they are checked. Try later.")


def _store(parcels: list[Parcel]) -> None:
    # In one order, or a batch racing its own retry could deadlock with it.
    ordered = sorted(parcels, key=lambda parcel: (parcel.otel_id, parcel.agent_id))
    Parcel.objects.bulk_create(ordered, batch_size=500, ignore_conflicts=True)

"""Spans and recordings as the bytes that are stored."""

import json
from collections.abc import Sequence
from compression import zstd
from typing import Any

from evaluations.evidence.spans import Span, SpanEvent
from evaluations.ledger.canonical import well_formed


def encode(value: Any) -> bytes:
    """Not canonical JSON, which is slow to write: nothing here is evidence."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), check_circular=False)
    try:
        return text.encode()
    except UnicodeEncodeError:
        return well_formed(text).encode()


def pack(value: Any) -> bytes:
    """Bytes rather than JSON columns, which cannot hold the NUL or NaN that a tool may give."""
    return zstd.compress(encode(value))


def unpack(body: bytes | memoryview) -> Any:
    return json.loads(zstd.decompress(body))


def spans_document(spans: Sequence[Span]) -> dict[str, Any]:
    """The spans of one trace. Each resource is written once."""
    resources = {id(span.resource): span.resource for span in spans}
    numbers = {identity: number for number, identity in enumerate(resources)}
    rows = [
        [
            *(span.span_id, span.parent_id, span.name, span.start_ns, span.end_ns),
            *(span.attributes, numbers[id(span.resource)]),
            [[event.name, event.time_ns, event.attributes] for event in span.events],
            *(span.error, span.dropped_attributes),
        ]
        for span in spans
    ]
    return {"resources": list(resources.values()), "spans": rows}


def spans_from(document: dict[str, Any], trace_id: str) -> list[Span]:
    rows = document["spans"]
    for row in rows:
        row[6:8] = document["resources"][row[6]], [SpanEvent(*event) for event in row[7]]
    return [Span(trace_id, *row) for row in rows]

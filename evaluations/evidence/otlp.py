"""OTLP export requests, in protobuf or JSON, as spans. A bad span never sinks its batch."""

import base64
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

lazy from google.protobuf.message import DecodeError
lazy from opentelemetry.proto.resource.v1.resource_pb2 import Resource
lazy from opentelemetry.proto.trace.v1.trace_pb2 import Span as WireSpan

from evaluations.errors import Refused
from evaluations.evidence.spans import Span, SpanEvent

MAX_SPANS = 200_000
MAX_VALUE_NESTING = 30
MAX_VALUES_IN_SPAN = 500_000
_HEX = re.compile(r"[0-9a-fA-F]+")
_CAPITAL = re.compile(r"[A-Z]")
_FAILED = 2
_FAILED_IN_JSON = ("2", "2.0", "STATUS_CODE_ERROR", "ERROR")


class TooLarge(Refused):
    """The batch is sound, and must be sent in smaller parts."""


class BadSpan(ValueError):
    pass


@dataclass(slots=True)
class Batch:
    spans: list[Span] = field(default_factory=list)
    rejected: int = 0
    # Why the first rejected span was.
    reason: str = ""

    def add(self, read: Callable[[Any, dict[str, Any]], Span], source: Any, resource: Any) -> None:
        number = len(self.spans) + self.rejected + 1
        if number > MAX_SPANS:
            raise TooLarge(f"A batch may hold at most {MAX_SPANS:,} spans.")
        try:
            self.spans.append(read(source, resource))
        except BadSpan as error:
            self.reject(f"Span {number}: {error}.")

    def reject(self, reason: str, spans: int = 1) -> None:
        self.rejected += spans
        self.reason = self.reason or reason


def decode_protobuf(body: bytes) -> Batch:
    """Spans are parsed one by one: parsed whole, a batch fails on one span's bad UTF-8."""

    def read(data: memoryview, resource: dict[str, Any]) -> Span:
        return _wire_span(_parsed(WireSpan, data), resource)

    batch = Batch()
    try:
        for group in _numbered(memoryview(body), 1):
            resource: dict[str, Any] = {}
            for data in _numbered(group, 1):
                resource |= _wire_attributes(_parsed(Resource, data).attributes)
            for scope in _numbered(group, 2):
                for data in _numbered(scope, 2):
                    batch.add(read, data, resource)
    except BadSpan as error:
        raise Refused(f"The body is not an OTLP export request: {error}.") from error
    return batch


def decode_json(document: Any) -> Batch:
    batch = Batch()
    try:
        for group in _objects(document, "resourceSpans", "batches"):
            resource = json_attributes(_field(group, "resource") or {})
            for scope in _objects(group, "scopeSpans", "instrumentationLibrarySpans"):
                for span in _list(scope, "spans"):
                    batch.add(json_span, span, resource)
    except BadSpan as error:
        raise Refused(f"This is not an OTLP export request: {error}.") from error
    return batch


def json_span(span: Any, resource: dict[str, Any]) -> Span:
    status = _field(span, "status") or {}
    failed = str(_field(status, "code")).upper() in _FAILED_IN_JSON
    return Span(
        trace_id=_checked_id(_json_id(_field(span, "traceId"), 16), 16, "trace id"),
        span_id=_checked_id(_json_id(_field(span, "spanId"), 8), 8, "span id"),
        parent_id=_parent_id(_json_id(_field(span, "parentSpanId"), 8)),
        name=str(_field(span, "name") or ""),
        start_ns=_integer(_field(span, "startTimeUnixNano")),
        end_ns=_integer(_field(span, "endTimeUnixNano")),
        attributes=json_attributes(span),
        resource=resource,
        events=[
            SpanEvent(
                str(_field(event, "name") or ""),
                _integer(_field(event, "timeUnixNano")),
                json_attributes(event),
            )
            for event in _objects(span, "events")
        ],
        error=str(_field(status, "message") or "") if failed else None,
        dropped_attributes=_integer(_field(span, "droppedAttributesCount")),
    )


def json_attributes(owner: Any, name: str = "attributes", depth: int = 0) -> dict[str, Any]:
    return {
        str(pair.get("key", "")): _json_value(pair.get("value"), depth)
        for pair in _objects(owner, name)
    }


def _json_value(value: Any, depth: int) -> Any:
    if value is None:
        return None
    if not isinstance(value, dict):
        raise BadSpan('an attribute\'s value must be an object such as {"stringValue": "..."}')
    for kind, content in value.items():
        if content is None:
            continue
        match kind:
            case "stringValue" | "string_value" | "bytesValue" | "bytes_value":
                return content if isinstance(content, str) else str(content)
            case "intValue" | "int_value":
                return _integer(content)
            case "boolValue" | "bool_value":
                return content in (True, "true")
            case "doubleValue" | "double_value":
                return _json_double(content)
            case "arrayValue" | "array_value":
                return [_json_value(item, _deeper(depth)) for item in _list(content, "values")]
            case "kvlistValue" | "kvlist_value":
                return json_attributes(content, "values", _deeper(depth))
    return None


def _field(owner: Any, name: str) -> Any:
    if not isinstance(owner, dict):
        raise BadSpan(f'"{name}" was looked for in something that is not a JSON object')
    if name in owner:
        return owner[name]
    return owner.get(_CAPITAL.sub(lambda capital: "_" + capital[0].lower(), name))


def _list(owner: Any, name: str) -> list[Any]:
    items = _field(owner, name) or []
    if not isinstance(items, list):
        raise BadSpan(f'"{name}" must be a list')
    return items


def _objects(owner: Any, *names: str) -> list[dict[str, Any]]:
    items = [item for name in names for item in _list(owner, name)]
    if not all(isinstance(item, dict) for item in items):
        raise BadSpan(f'"{names[0]}" must hold objects')
    return items


def _json_id(text: Any, size: int) -> bytes:
    if not text:
        return b""
    try:
        # Base64 of 8 or 16 bytes is 11 or 22 characters, less its padding.
        if _HEX.fullmatch(text) and len(text) != math.ceil(size * 4 / 3):
            return bytes.fromhex(text.zfill(2 * size))
        standard = text.rstrip("=").replace("-", "+").replace("_", "/")
        return base64.b64decode(standard, validate=True, padded=False)
    except (TypeError, ValueError) as error:
        raise BadSpan("an id is neither hex nor base64") from error


def _checked_id(raw: bytes, size: int, what: str) -> str:
    if len(raw) != size or not any(raw):
        raise BadSpan(f"its {what} must be {size} bytes, not all zero")
    return raw.hex()


def _parent_id(raw: bytes) -> str:
    return _checked_id(raw, 8, "parent's id") if any(raw) else ""


def _integer(value: Any) -> int:
    try:
        number = int(value or 0)
    except (TypeError, ValueError, OverflowError) as error:
        raise BadSpan("a time or an integer is not a whole number") from error
    if not -(2**63) <= number < 2**64:
        raise BadSpan("a time or an integer does not fit in 64 bits")
    return number


def _json_double(value: Any) -> float | str:
    try:
        return _double(float(value))
    except (TypeError, ValueError, OverflowError) as error:
        raise BadSpan("a doubleValue is not a number") from error


def _double(number: float) -> float | str:
    """JSON has no NaN or infinity, so they are kept by name."""
    return number if math.isfinite(number) else str(number)


def _deeper(depth: int) -> int:
    if depth >= MAX_VALUE_NESTING:
        raise BadSpan(f"an attribute is nested more than {MAX_VALUE_NESTING} levels deep")
    return depth + 1


def _wire_span(span: Any, resource: dict[str, Any]) -> Span:
    return Span(
        _checked_id(span.trace_id, 16, "trace id"),
        _checked_id(span.span_id, 8, "span id"),
        _parent_id(span.parent_span_id),
        span.name,
        span.start_time_unix_nano,
        span.end_time_unix_nano,
        _wire_attributes(span.attributes),
        resource,
        [SpanEvent(e.name, e.time_unix_nano, _wire_attributes(e.attributes)) for e in span.events],
        span.status.message if span.status.code == _FAILED else None,
        span.dropped_attributes_count,
    )


def _wire_attributes(pairs: Any, depth: int = 0) -> dict[str, Any]:
    return {p.key: p.value.string_value or _wire_value(p.value, depth) for p in pairs}


def _wire_value(value: Any, depth: int) -> Any:
    match kind := value.WhichOneof("value"):
        case "string_value" | "int_value" | "bool_value":
            return getattr(value, kind)
        case "double_value":
            return _double(value.double_value)
        case "array_value":
            return [_wire_value(item, _deeper(depth)) for item in value.array_value.values]
        case "kvlist_value":
            return _wire_attributes(value.kvlist_value.values, _deeper(depth))
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
    return None


def _parsed(message: Any, data: memoryview) -> Any:
    # A value takes two bytes to send and fifty to hold, so count before parsing.
    if len(data) > 2 * MAX_VALUES_IN_SPAN:
        for count, _ in enumerate(_parts(data, message.DESCRIPTOR)):
            if count > MAX_VALUES_IN_SPAN:
                raise BadSpan(f"it holds more than {MAX_VALUES_IN_SPAN:,} values")
    try:
        return message.FromString(data)
    except DecodeError as error:
        raise BadSpan("it is damaged, nested too deeply or holds text that is not UTF-8") from error


def _parts(data: memoryview, descriptor: Any) -> Iterator[None]:
    pending = [(data, descriptor)]
    while pending:
        data, descriptor = pending.pop()
        for number, content in _fields(data):
            yield None
            if (known := descriptor.fields_by_number.get(number)) and known.message_type:
                pending.append((content, known.message_type))


def _numbered(data: memoryview, wanted: int) -> Iterator[memoryview]:
    return (content for number, content in _fields(data) if number == wanted)


def _fields(data: memoryview) -> Iterator[tuple[int, memoryview]]:
    """The length-delimited fields of one protobuf message, without parsing them."""
    at = count = 0
    while at < len(data):
        if (count := count + 1) > MAX_VALUES_IN_SPAN:
            raise BadSpan(f"a message holds more than {MAX_VALUES_IN_SPAN:,} values")
        tag, at = _varint(data, at)
        match tag & 7:
            case 0:
                _, at = _varint(data, at)
            case 1:
                at += 8
            case 5:
                at += 4
            case 2:
                size, start = _varint(data, at)
                if (at := start + size) <= len(data):
                    yield tag >> 3, data[start:at]
            case _:
                raise BadSpan("it is not protobuf")
    if at > len(data):
        raise BadSpan("it is cut short")


def _varint(data: memoryview, start: int) -> tuple[int, int]:
    number = 0
    for index, byte in enumerate(data[start : start + 10]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, start + index + 1
    raise BadSpan("it is cut short")

"""Each tool's own spelling of a span, turned into attributes of a convention that is read."""

import base64
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from evaluations.evidence import otlp
from evaluations.evidence.files import as_text
from evaluations.evidence.readers.conventions import is_content
from evaluations.evidence.readers.values import (
    at,
    decoded,
    first,
    folded,
    mapping,
    objects,
    string,
    unquoted,
)
from evaluations.evidence.spans import Span, SpanEvent

_EPOCH = datetime.fromtimestamp(0, UTC)
_BASE64_ID = re.compile(r"[A-Za-z0-9+/]{11}=|[A-Za-z0-9+/]{22}==")
_HEX_ID = re.compile(r"(?:0x)?([0-9a-f]+)", re.IGNORECASE)
# Phoenix nests attributes by the dots in their names.
_NAMESPACES = {"llm", "openinference", "gen_ai", "tool", "retrieval", "rejudge", "input", "output"}
_LISTS = ("_messages", ".tool_calls", ".contents", "llm.tools", "retrieval.documents")


def is_flat_span(value: dict[str, Any]) -> bool:
    return "name" in value and bool(_ids(folded(value))[1])


def flat_span(value: dict[str, Any]) -> Span:
    fields = folded(value)
    trace_id, span_id = _ids(fields)
    status = folded(fields.get("status"))
    code = first(status, "code", "statuscode") or first(fields, "statuscode", "status")
    message = first(status, "message", "description") or fields.get("statusmessage")
    attributes = _attributes(first(fields, "attributes", "spanattributes"))
    for column, cell in value.items():
        if column.startswith("attributes.") and cell is not None:
            _flatten(column.removeprefix("attributes."), cell, attributes)
    if isinstance(kind := fields.get("spankind"), str):
        attributes.setdefault("openinference.span.kind", kind)
    resource = first(fields, "resource", "resourceattributes")
    parent = first(fields, "parentspanid", "parentid") or first(
        folded(first(fields, "parent", "parentspancontext")), "spanid"
    )
    dropped = first(fields, "droppedattributescount", "droppedattributes")
    return Span(
        trace_id,
        span_id,
        _id(parent),
        as_text(fields.get("name")),
        _time(first(fields, "starttimeunixnano", "starttimens", "starttime", "timestamp")),
        _time(first(fields, "endtimeunixnano", "endtimens", "endtime")),
        attributes,
        _attributes(mapping(resource).get("attributes", resource)),
        [
            SpanEvent(
                string(first(event, "name", "event_name")), 0, _attributes(event.get("attributes"))
            )
            for event in objects(first(fields, "events", "spanevents"))
        ],
        as_text(message) if code == 2 or "ERROR" in string(code).upper() else None,
        dropped if isinstance(dropped, int) else 0,
    )


def jaeger_span(value: dict[str, Any], processes: Any) -> Span:
    attributes = _tags(value.get("tags"))
    process = mapping(value.get("process") or at(processes, string(value.get("processID"))))
    parents = [reference.get("spanID") for reference in objects(value.get("references"))]
    start, duration = (1000 * _whole(value.get(name)) for name in ("startTime", "duration"))
    events = [_tags(log.get("fields")) for log in objects(value.get("logs"))]
    failed = (
        attributes.get("error") in (True, "true") or attributes.get("otel.status_code") == "ERROR"
    )
    return Span(
        _id(value.get("traceID")),
        _id(value.get("spanID")),
        _id(parents[0] if parents else value.get("parentSpanID")),
        as_text(value.get("operationName")),
        start,
        start + duration,
        attributes,
        {"service.name": process.get("serviceName")} | _tags(process.get("tags")),
        [SpanEvent(string(event.get("event")), 0, event) for event in events],
        as_text(attributes.get("otel.status_description")) if failed else None,
        _whole(attributes.get("otel.dropped_attributes_count")),
    )


def mlflow_spans(values: list[dict[str, Any]], info: dict[str, Any]) -> list[Span]:
    tags = mapping(first(info, "trace_metadata", "request_metadata")) | mapping(info.get("tags"))
    spans = [flat_span(value) for value in values]
    for span in spans:
        span.trace_id = as_text(first(info, "trace_id", "request_id")) or span.trace_id
        span.resource = tags
    return spans


def is_langfuse_trace(trace: dict[str, Any], whole: dict[str, Any]) -> bool:
    return "id" in trace and ("observations" in trace or "observations" in whole)


def is_langfuse_observation(value: dict[str, Any]) -> bool:
    fields = folded(value)
    return fields.keys() >= {"id", "traceid", "type", "starttime"} and "spanid" not in fields


def langfuse_spans(trace: dict[str, Any], observations: list[dict[str, Any]]) -> list[Span]:
    """The trace has an input, an output and metadata of its own, so it becomes the root span."""
    own = {name: trace.get(name) for name in ("id", "name", "input", "output", "metadata")}
    root = langfuse_span(own | {"startTime": trace.get("timestamp")})
    root.trace_id, root.span_id = root.span_id, "trace"
    # Its metadata repeats the attributes of one of its observations.
    kept = {key: root.attributes[key] for key in root.attributes if not _is_typed(key)}
    others = {
        name: trace.get(name) for name in ("release", "sessionId", "userId", "tags", "scores")
    }
    root.attributes = kept | {f"langfuse.{name}": value for name, value in others.items() if value}
    spans = [langfuse_span(observation) for observation in observations]
    for span in spans:
        span.trace_id, span.parent_id = root.trace_id, span.parent_id or root.span_id
        root.end_ns = max(root.end_ns, span.end_ns)
    return [root, *spans]


def langfuse_span(value: dict[str, Any]) -> Span:
    fields = folded(value)
    metadata = dict(mapping(decoded(unquoted(fields.get("metadata")))))
    attributes = _attributes(decoded(metadata.pop("attributes", None)))
    resource = _attributes(decoded(metadata.pop("resourceAttributes", None)))
    own = {
        "langfuse.observation.type": fields.get("type"),
        "langfuse.observation.input": fields.get("input"),
        "langfuse.observation.output": fields.get("output"),
        "langfuse.observation.model.name": first(fields, "model", "providedmodelname"),
        "langfuse.observation.model.parameters": fields.get("modelparameters"),
        "metadata": metadata or None,
    }
    return Span(
        as_text(fields.get("traceid")),
        as_text(fields.get("id")),
        as_text(fields.get("parentobservationid")),
        as_text(fields.get("name")),
        _time(fields.get("starttime")),
        _time(fields.get("endtime")),
        attributes | {key: value for key, value in own.items() if value is not None},
        resource,
        error=as_text(fields.get("statusmessage")) if fields.get("level") == "ERROR" else None,
    )


def is_langsmith_run(value: dict[str, Any]) -> bool:
    is_marked = value.keys() & {"run_type", "dotted_order"} or value.get("operation") == "patch"
    return bool(is_marked and run_id(value))


def run_id(run: dict[str, Any]) -> str:
    return as_text(first(run, "id", "run_id"))


def merged_run(versions: list[dict[str, Any]]) -> dict[str, Any]:
    """A patch overrides the post, wherever each stands in the file."""
    versions = sorted(
        versions, key=lambda v: (v.get("operation") == "patch", _time(v.get("end_time")))
    )
    run = {key: value for v in versions for key, value in v.items() if value not in (None, {})}
    return run | {"extra": {k: x for v in versions for k, x in mapping(v.get("extra")).items()}}


def langsmith_spans(runs: dict[str, dict[str, Any]]) -> dict[str, Span]:
    spans = {key: _langsmith_span(key, run) for key, run in runs.items()}
    for start in spans.values():
        # Older exports name no trace: it is that of the root run.
        chain: dict[str, Span] = {}
        span = start
        while not span.trace_id and span.span_id not in chain:
            chain[span.span_id] = span
            span = spans.get(span.parent_id, span)
        trace_id = span.trace_id or span.parent_id or span.span_id
        for member in chain.values():
            member.trace_id = trace_id
    return spans


def _langsmith_span(key: str, run: dict[str, Any]) -> Span:
    metadata = mapping(at(run, "extra", "metadata") or run.get("metadata"))
    attributes = {
        "langsmith.span.kind": run.get("run_type"),
        "input.value": run.get("inputs"),
        "output.value": run.get("outputs"),
        "llm.invocation_parameters": at(run, "extra", "invocation_params"),
        "llm.model_name": metadata.get("ls_model_name"),
        "metadata": metadata or None,
        "tag.tags": run.get("tags") or None,
    }
    return Span(
        as_text(run.get("trace_id")),
        key,
        as_text(run.get("parent_run_id")),
        as_text(run.get("name")),
        _time(run.get("start_time")),
        _time(run.get("end_time")),
        {name: value for name, value in attributes.items() if value is not None},
        error=as_text(run["error"]) if run.get("error") else None,
    )


def _is_typed(key: str) -> bool:
    is_own = key.startswith(("langfuse.observation.input", "langfuse.observation.output"))
    is_convention = key.startswith(("gen_ai.", "llm.", "openinference.", "tool.", "ai.", "gcp."))
    return not is_own and key != "gen_ai.conversation.id" and (is_convention or is_content(key))


def _ids(fields: dict[str, Any]) -> tuple[str, str]:
    fields = folded(first(fields, "context", "spancontext")) | fields
    trace_id = first(fields, "traceid", "context.traceid")
    return _id(trace_id), _id(first(fields, "spanid", "context.spanid"))


def _id(value: Any) -> str:
    text = as_text(value)
    if _BASE64_ID.fullmatch(text):
        return base64.b64decode(text).hex()
    return found[1].lower() if (found := _HEX_ID.fullmatch(text)) else text


def _attributes(value: Any) -> dict[str, Any]:
    if isinstance(value, list):
        return otlp.json_attributes({"attributes": value})
    attributes: dict[str, Any] = {}
    for key, item in mapping(decoded(value)).items():
        if (
            key in _NAMESPACES
            and isinstance(item, dict)
            and (key not in ("input", "output") or "value" in item)
        ):
            _flatten(key, item, attributes)
        else:
            attributes[key] = item
    return attributes


def _flatten(key: str, value: Any, attributes: dict[str, Any]) -> None:
    is_whole = key.endswith((".value", "parameters", "arguments", "result", "schema", "metadata"))
    if isinstance(value, dict) and not is_whole:
        for name, item in value.items():
            _flatten(f"{key}.{name}", item, attributes)
    elif objects(value) and key.endswith(_LISTS):
        for number, item in enumerate(value):
            _flatten(f"{key}.{number}", item, attributes)
    else:
        attributes[key] = value


def _tags(value: Any) -> dict[str, Any]:
    return {as_text(tag.get("key")): tag.get("value") for tag in objects(value)}


def _whole(value: Any) -> int:
    with suppress(TypeError, ValueError, OverflowError):
        return int(value) if abs(int(value)) < 2**64 else 0
    return 0


def _time(value: Any) -> int:
    """Nanoseconds, from ISO 8601, JavaScript's pair, or a count in any of the usual units."""
    if isinstance(value, list) and len(value) == 2:
        return _whole(value[0]) * 10**9 + _whole(value[1])
    if isinstance(value, str) and not value.isdigit():
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(value)
            since = moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH
            return since // timedelta(microseconds=1) * 1000
        return 0
    number = _whole(value)
    # Any date since 2001 has at least 10 digits in seconds, 13 in milliseconds, and so on.
    for scale in (1, 10**3, 10**6, 10**9):
        if number * scale >= 10**18:
            return int(value * scale) if isinstance(value, float) else number * scale
    return number

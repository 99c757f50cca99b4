"""Span files: OTLP, Jaeger, flat lists, and what MLflow, Langfuse and LangSmith export."""

from collections.abc import Iterator
from typing import Any

from evaluations.errors import BadFile, Place, Refused
from evaluations.evidence import otlp
from evaluations.evidence.readers import span_shapes as shapes
from evaluations.evidence.readers.gaps import CAPTURE_ON_SPANS, NO_CALLS
from evaluations.evidence.readers.spans import conversations, read_trace
from evaluations.evidence.readers.values import at, decoded, items, mapping, objects
from evaluations.evidence.spans import Span
from evaluations.evidence.trajectory import Recording

_OTLP = {"resourceSpans", "resource_spans", "batches"}
# The Collector may write all three signals to one file.
_OTHER_SIGNALS = {"resourceLogs", "resource_logs", "resourceMetrics", "resource_metrics"}
_WRAPPERS = ("data", "trace", "traces", "spans", "runs", "post", "patch", "result", "observations")
_CHILDREN = ("child_runs", "child_spans", "children")


class SpanFile:
    """Gathers a file's spans, since those of one trace may stand anywhere in it."""

    def __init__(self) -> None:
        self._spans: list[Span] = []
        self._places: dict[str, Place] = {}
        self._signals_at: Place | None = None
        # LangSmith writes a run when it starts, and again when it ends.
        self._runs: dict[str, list[tuple[dict[str, Any], Place]]] = {}

    def add_protobuf(self, data: bytes, place: Place) -> bool:
        """One export request, or the Collector's file of them, each after its length."""
        try:
            batches = [otlp.decode_protobuf(message) for message in _messages(data)]
        except otlp.TooLarge as error:
            raise BadFile(place, str(error)) from error
        except Refused:
            return False  # text may open with the same byte
        if not any(batch.spans for batch in batches):
            return False
        for batch in batches:
            self._add_batch(batch, place)
        return True

    def add(self, value: dict[str, Any], place: Place) -> bool:
        """False if this is nothing that holds spans."""
        if value.keys() & _OTLP:
            try:
                batch = otlp.decode_json(value)
            except Refused as error:
                raise BadFile(place, str(error)) from error
            self._add_batch(batch, place)
        elif value.keys() & _OTHER_SIGNALS:
            self._signals_at = self._signals_at or place
        elif shapes.is_langsmith_run(value):
            self._runs.setdefault(shapes.run_id(value), []).append((value, place))
            self._add_all(value, _CHILDREN, place)
        elif (spans := _spans_in(value, place)) is not None:
            self._keep(spans, place)
            self._add_all(value, _CHILDREN, place)
        else:
            return self._add_all(value, _WRAPPERS, place)
        return True

    def recordings(self) -> list[Recording]:
        runs = {key: shapes.merged_run([run for run, _ in v]) for key, v in self._runs.items()}
        for key, span in shapes.langsmith_spans(runs).items():
            self._keep([span], self._runs[key][0][1])
        if self._signals_at and not self._spans:
            cause = f"holds logs or metrics, and no spans. {CAPTURE_ON_SPANS}"
            raise BadFile(self._signals_at, cause)
        groups = conversations(self._spans)
        found = [read_trace(spans, self._places[spans[0].trace_id]) for spans in groups]
        # An export also holds health checks and start-up, in which no agent ran.
        return [r for r in found if r.has_case_id or r.gaps != (NO_CALLS,)] or found

    def _add_all(self, value: dict[str, Any], names: tuple[str, ...], place: Place) -> bool:
        # A table of MLflow's traces, saved as JSON, holds each as text.
        held = (decoded(value.get(name)) for name in names)
        inner = [item for one in held for item in objects(items(one) or [one])]
        taken = [self.add(item, place) for item in inner]
        if any(taken) and not all(taken) and names is _WRAPPERS and "trace" not in value:
            raise BadFile(place, f"entry {taken.index(False) + 1} in its list is not a span.")
        return any(taken)

    def _add_batch(self, batch: otlp.Batch, place: Place) -> None:
        # Unlike a live exporter, the owner of a file can mend it.
        if batch.rejected:
            raise BadFile(place, batch.reason)
        self._keep(batch.spans, place)

    def _keep(self, spans: list[Span], place: Place) -> None:
        self._spans += spans
        for span in spans:
            self._places.setdefault(span.trace_id, place)


def _spans_in(value: dict[str, Any], place: Place) -> list[Span] | None:
    try:
        if "processes" in value and "spans" in value:
            return [
                shapes.jaeger_span(span, value["processes"]) for span in objects(value["spans"])
            ]
        if "operationName" in value:
            return [shapes.jaeger_span(value, {})]
        if "info" in value and isinstance(spans := at(value, "data", "spans"), list):
            return shapes.mlflow_spans(objects(spans), mapping(value["info"]))
        trace = mapping(decoded(value.get("trace"))) or value
        if shapes.is_langfuse_trace(trace, value):
            observations = objects(value.get("observations") or trace.get("observations"))
            return shapes.langfuse_spans(trace, observations)
        if shapes.is_langfuse_observation(value):
            return [shapes.langfuse_span(value)]
        return [shapes.flat_span(value)] if shapes.is_flat_span(value) else None
    except otlp.BadSpan as error:
        raise BadFile(place, f"has a span that cannot be read: {error}.") from error


def _messages(data: bytes) -> Iterator[bytes]:
    if data.startswith(b"\n"):
        yield data
    start = 0
    while data[4:5] == b"\n" and data[0] < ord("\t") and start < len(data):
        end = start + 4 + int.from_bytes(data[start : start + 4])
        if end > len(data):
            raise Refused("It is cut short.")
        yield data[start + 4 : end]
        start = end

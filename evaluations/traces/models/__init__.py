"""None of these tables is on the record: retention empties them, and promotion copies from them."""

from evaluations.traces.models.assessments import Feedback, Opinion, TraceFinding
from evaluations.traces.models.settings import RulesVersion, Tracing
from evaluations.traces.models.traces import (
    PASS_MARK,
    Assembly,
    Parcel,
    Sample,
    Trace,
    TraceQuerySet,
    fails,
)

__all__ = [
    "PASS_MARK",
    "Assembly",
    "Feedback",
    "Opinion",
    "Parcel",
    "RulesVersion",
    "Sample",
    "Trace",
    "TraceFinding",
    "TraceQuerySet",
    "Tracing",
    "fails",
]

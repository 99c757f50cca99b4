"""Where a failed run first left a correct one, who is to blame, and what might fix it."""

from replays.diagnosis.causes.cause import Cause, Component, Fix, FixKind, Quote
from replays.diagnosis.causes.ranking import diagnose

__all__ = ["Cause", "Component", "Fix", "FixKind", "Quote", "diagnose"]

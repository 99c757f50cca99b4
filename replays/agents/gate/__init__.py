"""The gate: whether a candidate is worse than its baseline, or only different by chance."""

from replays.agents.gate.comparison import compare
from replays.agents.gate.decision import Decision, Settings, Verdict

__all__ = ["Decision", "Settings", "Verdict", "compare"]

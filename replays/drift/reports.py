"""Every agent's drift between two panels."""

from typing import Any

from evaluations.errors import Refused
from evaluations.scoring.models import Panel, Suite
from replays.drift.models import Drift


def drift_report(suite: Suite, before: Panel, after: Panel) -> dict[str, Any]:
    """On the newest version of the suite that both panels have scored."""
    if before.digest == after.digest:
        raise Refused(
            f"Panels {before} and {after} are the same instrument. "
            f"Name an earlier version of a panel as {before.name}@1."
        )
    drifts = Drift.objects.filter(
        suite_version__suite=suite, from_hash=before.digest, to_hash=after.digest
    )
    drift = drifts.select_related("suite_version").order_by("suite_version__number").last()
    if drift is None:
        raise Refused(
            f"No evidence on {suite} has been scored by both {before} and {after}. "
            "Replay some, or import both panels' scores."
        )
    agents = []
    for pair in drift.pairs.select_related("agent").order_by("-before", "agent__slug"):
        expected = drift.population.without(pair.before, pair.after).predict(pair.before)
        agents.append(
            {
                "agent": pair.agent.name,
                "slug": pair.agent.slug,
                "before": pair.before,
                "after": pair.after,
                "expected": expected and expected.value,
                "low": expected and expected.low,
                "high": expected and expected.high,
                "before_event": pair.before_event_id,
                "after_event": pair.after_event_id,
            }
        )
    return {
        "suite": suite.name,
        "suite_version": drift.suite_version.number,
        "from": before.name,
        "from_hash": before.digest,
        "to": after.name,
        "to_hash": after.digest,
        "mean": drift.population.mean_change,
        "agents": agents,
    }

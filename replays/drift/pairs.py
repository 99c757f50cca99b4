"""Feeding replays into the drift estimates. The caller holds the LOG lock."""

from collections import defaultdict
from collections.abc import Sequence

from django.db.models import Q

from evaluations.events.models import Event, Standing
from replays.drift.curve import Population
from replays.drift.models import Drift, Pair

# Imported events may lack cases, and count all the same.
_MEASURED = (Q(status="conclusive") | Q(standing=Standing.IMPORTED, composite__isnull=False)) & ~Q(
    standing=Standing.CANARY
)


def note_replays(replays: Sequence[Event]) -> None:
    """Pair each panel's latest verdict on these replays' evidence with each other panel's."""
    events = Event.objects.filter(_MEASURED, evidence__in=[event.evidence_id for event in replays])
    verdicts: dict[int, dict[str, Event]] = defaultdict(dict)
    for event in events.select_related("panel", "evidence").order_by("evidence_id", "leaf_id"):
        verdicts[event.evidence_id][event.panel.digest] = event

    found: dict[tuple[int, str, str], dict[int, tuple[Event, Event]]] = defaultdict(dict)
    for by_panel in verdicts.values():
        for from_hash, before in by_panel.items():
            for to_hash, after in by_panel.items():
                if before != after and (before in replays or after in replays):
                    key = (before.evidence.suite_version_id, from_hash, to_hash)
                    found[key][before.agent_id] = (before, after)
    for (version_id, from_hash, to_hash), by_agent in found.items():
        drift, _ = Drift.objects.get_or_create(
            suite_version_id=version_id,
            from_hash=from_hash,
            to_hash=to_hash,
            defaults={"sums": Population().sums},
        )
        _store(drift, by_agent)


def _store(drift: Drift, by_agent: dict[int, tuple[Event, Event]]) -> None:
    population, outdated = drift.population, []
    for known in drift.pairs.filter(agent__in=by_agent).select_related("before_event"):
        if known.before_event.evidence_id > by_agent[known.agent_id][0].evidence_id:
            del by_agent[known.agent_id]
        else:
            population = population.without(known.before, known.after)
            outdated.append(known.pk)
    Pair.objects.filter(pk__in=outdated).delete()
    pairs = Pair.objects.bulk_create(
        Pair(
            drift=drift,
            agent_id=agent_id,
            before_event=before,
            after_event=after,
            before=before.composite or 0,
            after=after.composite or 0,
        )
        for agent_id, (before, after) in by_agent.items()
    )
    for pair in pairs:
        population = population.plus(pair.before, pair.after)
    drift.sums = population.sums
    drift.save(update_fields=["sums"])

import logging
import threading
from collections.abc import Callable
from datetime import timedelta

from evaluations.agents.models import Agent
from evaluations.work.schedule import every
lazy from replays.diagnosis.feed import promoting, sorting
lazy from replays.diagnosis.releases import recording

logger = logging.getLogger(__name__)

_sorting = threading.Lock()


@every(timedelta(seconds=10))
def sort_failures() -> None:
    """One at a time in a process, which leaves the worker's other threads to judging and mail."""
    if _sorting.acquire(blocking=False):
        try:
            _for_each_agent(sorting.sort_traces)
        finally:
            _sorting.release()


@every(timedelta(seconds=10))
def record_releases() -> None:
    recording.record_new_passes()


@every(timedelta(minutes=30))
def promote_representatives() -> None:
    _for_each_agent(promoting.promote_representatives)


def _for_each_agent(work: Callable[[Agent], object]) -> None:
    for agent in Agent.objects.filter(tracing__isnull=False):
        try:
            work(agent)
        except Exception:
            # One agent's odd trace must not hold up all the others' feeds.
            logger.exception("%s failed for %s", work.__name__, agent.slug)

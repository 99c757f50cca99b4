from collections.abc import Callable
from datetime import timedelta
from typing import Any

from celery import shared_task

# Celery beat's schedule. It fills as the `tasks` modules are imported.
SCHEDULE: dict[str, dict[str, Any]] = {}


def every(period: timedelta) -> Callable[[Callable[[], None]], Callable[[], None]]:
    """Make a function a Celery task that the scheduler repeats. It must be safe to run twice."""

    def register(function: Callable[[], None]) -> Callable[[], None]:
        name = f"{function.__module__}.{function.__name__}"
        options = {"expires": period.total_seconds()}
        SCHEDULE[name] = {"task": name, "schedule": period, "options": options}
        return shared_task(name=name)(function)

    return register

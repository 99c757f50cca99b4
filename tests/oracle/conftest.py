from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from tests.support.console import endpoint  # noqa: F401


@pytest.fixture
def later(monkeypatch):
    """`with later(days):` moves this process's clock, which stands in for PostgreSQL's."""
    for module in ("evaluations.ledger.log", "certification.oracle.scores"):
        monkeypatch.setattr(f"{module}.shared_now", timezone.now)
    return lambda days: time_machine.travel(timezone.now() + timedelta(days=days))

import pytest
from django.contrib.auth.models import User

from replays.drift.models import DriftSettings


@pytest.fixture
def crowd(world):
    """Eight agents on a short suite, scoring from 55 to 90 under `spring`."""
    world.add_suite("basics", 3)
    return [world.evaluate(5.5 + n / 2, agent=f"agent-{n}") for n in range(8)]


@pytest.fixture
def staff(db):
    return User.objects.create(username="staff", email="staff@example.com", is_staff=True)


@pytest.fixture
def drift_settings(db):
    return DriftSettings.objects.update

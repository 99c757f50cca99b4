import pytest
from django.contrib.auth.models import Group, User
from django.test import Client

from certification.staff.groups import MANAGER, REVIEWER
from evaluations.agents.models import Agent, Member
from tests.support.console import endpoint  # noqa: F401


def staff_client(name, group=None):
    user = User.objects.create(username=name, is_staff=True)
    user.groups.set(Group.objects.filter(name=group))
    client = Client()
    client.force_login(user)
    client.user = user
    return client


@pytest.fixture
def reviewer(db):
    return staff_client("rhea", REVIEWER)


@pytest.fixture
def manager(db):
    return staff_client("mona", MANAGER)


@pytest.fixture
def owned(operator):
    """An agent whose operator has somebody to write to."""
    owner = User.objects.create(username="owner", email="owner@example.com")
    Member.objects.create(operator=operator, user=owner, is_owner=True)
    return Agent.objects.create(operator=operator, slug="helper", name="Helper <b>&</b>")

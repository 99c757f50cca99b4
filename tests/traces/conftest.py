import pytest
from django.contrib.auth.models import User
from django.test import Client

from evaluations.agents.models import Agent, Member, Operator
from evaluations.agents.tokens import issue_token
from tests.traces.support import Sender


@pytest.fixture
def agent(operator):
    return Agent.objects.create(operator=operator, slug="desk", name="Desk")


@pytest.fixture
def sender(agent):
    return Sender(Client(enforce_csrf_checks=True), issue_token(agent, "Tests")[1])


def logged_in(operator, name):
    user, client = User.objects.create_user(name, f"{name}@example.com"), Client()
    Member.objects.create(operator=operator, user=user)
    client.force_login(user)
    return client


@pytest.fixture
def member(operator):
    return logged_in(operator, "owner")


@pytest.fixture
def rival(db):
    operator = Operator.objects.create(name="Outsider Ltd")
    return Agent.objects.create(operator=operator, slug="rival", name="Rival")

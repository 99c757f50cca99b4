"""An operator's people, its agent, and that agent's endpoint on loopback."""

import json

import pytest
from allauth.account.models import EmailAddress
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from evaluations.agents.models import Agent, Member
from evaluations.agents.tokens import issue_token
from evaluations.capture import endpoint as asking
from evaluations.capture.models import AllowedHost
from evaluations.work.models import Job
from evaluations.work.worker import work_until_done
from tests.support.server import ModelServer, completion

PASSWORD = "a long and unusual phrase"
ENDPOINT_KEY = "sk-the-operators-own-key"


def person(name, operator=None, *, is_owner=False):
    """A browser in which somebody with a confirmed address is signed in, as `.user`."""
    user = User.objects.create_user(name, f"{name}@example.com", PASSWORD)
    EmailAddress.objects.create(user=user, email=user.email, verified=True, primary=True)
    if operator:
        Member.objects.create(user=user, operator=operator, is_owner=is_owner)
    client = Client()
    client.force_login(user)
    client.user = user
    return client


def bearer(holder, *scopes):
    _, secret = issue_token(holder, "Tests", *[scopes] if scopes else [])
    return Client(headers={"Authorization": f"Bearer {secret}"})


def upload(worth, count=10):
    rows = [{"case": f"c{n:03}", "output": f"Private answer, worth {worth}"} for n in range(count)]
    return SimpleUploadedFile("answers.jsonl", "\n".join(map(json.dumps, rows)).encode())


def work():
    work_until_done(Job.objects.all())


@pytest.fixture
def owner(operator):
    return person("owner", operator, is_owner=True)


@pytest.fixture
def agent(operator):
    return Agent.objects.create(slug="helper", name="Helper", operator=operator)


@pytest.fixture
def endpoint(db, monkeypatch):
    monkeypatch.setattr(asking, "BACKOFF_SECONDS", 0.0001)
    with ModelServer(lambda request: completion("Captured answer, worth 8")) as server:
        AllowedHost.objects.create(host="127.0.0.1", port=server.server_port)
        yield server

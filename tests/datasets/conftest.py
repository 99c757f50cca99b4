from pathlib import Path

import pytest

from evaluations.agents.tokens import issue_token
from replays.datasets.editing import edit_case
from replays.datasets.promotion import promote
from tests.datasets.support import TOPICS, arrive, failure, run
from tests.playback.conftest import callable_named, offline  # noqa: F401
from tests.support.console import agent, owner  # noqa: F401


def release(name):
    agents = Path(__file__).with_name("agents.py")
    return ["--release", name, "--concurrency", 1, *callable_named(name, agents)]


@pytest.fixture
def traces(agent):  # noqa: F811
    """One failure, about the kettle, and seven runs that went well."""
    return arrive(agent, failure(), *map(run, TOPICS[1:8]))


@pytest.fixture
def dataset(agent, traces):  # noqa: F811
    promote(agent, traces, by="ann")
    stubs = [{"name": "get_order", "result": "It has shipped."}]
    return edit_case(agent, traces[0].otel_id, {"stubs": stubs}, by="ann")


@pytest.fixture
def server(live_server, agent, monkeypatch):  # noqa: F811
    monkeypatch.setenv("REJUDGE_TOKEN", issue_token(agent, "CI")[1])
    return ["--server", live_server.url]

import pytest

from tests.acceptance.programme import JUDGE_KEY, METRICS_TOKEN, FilledProgramme
from tests.support.server import ModelServer


@pytest.fixture
def filled(world, settings, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", JUDGE_KEY)
    settings.METRICS_TOKEN = METRICS_TOKEN
    with ModelServer(None) as endpoint:
        yield FilledProgramme(world, endpoint)

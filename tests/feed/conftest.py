import pytest

from evaluations.agents.models import Agent
from evaluations.traces.configuring import save_rules
from tests.feed.support import RULES
from tests.traces.conftest import member, rival

__all__ = ["member", "rival"]


@pytest.fixture
def agent(operator):
    made = Agent.objects.create(operator=operator, slug="desk", name="Desk")
    save_rules(made, RULES)
    return made

import pytest

from evaluations.agents.models import Agent, Operator, Token
from evaluations.agents.tokens import authenticate, issue_token, revoke_tokens
from evaluations.errors import Refused


def test_a_token_is_stored_hashed_and_works_until_it_is_revoked(operator):
    token, secret = issue_token(operator, "CI", ["read"])
    assert secret not in str(list(Token.objects.values()))
    assert authenticate(secret) == token
    assert (token.allows("read"), token.allows("submit")) == (True, False)
    revoke_tokens(Token.objects.all())
    assert authenticate(secret) is None


@pytest.mark.parametrize("secret", ["", "rj_", "rj_" + "0" * 48, "rj_\x00\ud800"])
def test_anything_else_is_no_token(operator, secret):
    issue_token(operator, "CI")
    assert authenticate(secret) is None


def test_a_token_acts_only_on_its_holders_agents(operator):
    first, second = (Agent.objects.create(slug=slug, operator=operator) for slug in "ab")
    Agent.objects.create(slug="of-staff")
    for_all, for_first = issue_token(operator, "All")[0], issue_token(first, "One")[0]
    assert set(for_all.agents()) == {first, second}
    assert set(for_first.agents()) == {first}
    Agent.objects.filter(pk=first.pk).update(operator=Operator.objects.create(name="Buyer Ltd"))
    assert not for_first.agents()


def test_the_command_makes_a_token_for_an_agent_that_has_no_operator(command):
    agent, _ = (Agent.objects.create(slug=slug) for slug in ("helper", "another"))
    token = authenticate(command("token", "Helper")["token"])
    assert (token.operator, list(token.agents())) == (None, [agent])
    assert token.scopes == ["read", "submit", "traces", "gate"]


@pytest.mark.parametrize("scopes", [[], ["admin"]])
def test_a_token_needs_known_scopes(operator, scopes):
    with pytest.raises(Refused, match="read, submit"):
        issue_token(operator, "CI", scopes)

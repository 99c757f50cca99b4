"""Every route of the console and of the operators' API, as everybody who must be kept out."""

from types import SimpleNamespace

import pytest
from django.test import Client
from django.urls import get_resolver, reverse
from django.utils import timezone

from certification.console import evidence, submissions
from evaluations.agents.models import Agent, Operator
from evaluations.agents.tokens import issue_token
from evaluations.agents.versions import Declaration
from tests.support.console import bearer, person, upload

# These concern only whoever asks, or open to the secret in their address.
ABOUT_ONESELF = {
    *("console", "console-join", "console-team", "console-tokens", "console-new-agent"),
    *("operator-agents", "operator-spend", "operator-suites", "shared-evidence"),
}


@pytest.fixture
def addresses(world, operator, agent, owner):
    """The address of something that the operator owns, for every route."""
    event = world.evaluate(9, agent=agent)
    suite = world.add_suite("own", certifying=False)
    suite.owner = operator
    suite.save()
    proposal = submissions.propose(agent, world.suite, Declaration(), upload(8))
    proposal.save()
    invitation = operator.invitations.create(email="invited@example.com")
    things = {
        ("agent", "submit", "practise", "runs", "estimate", "submissions", "events"): ["helper"],
        ("run", "resume"): ["helper", event.run_id],
        ("event", "cases", "replay", "links"): ["helper", event.pk],
        ("end-link", "link"): ["helper", event.pk, evidence.share(event, "A buyer", 1)[0].pk],
        ("renew", "renewal"): ["helper", world.certify(event).pk],
        ("confirm",): ["helper", proposal.pk],
        ("inputs",): ["own", "csv"],
        ("accept", "withdraw"): [invitation.pk],
        ("promote", "remove"): [owner.user.membership.pk],
        ("revoke",): [issue_token(operator, "CI")[0].pk],
    }
    arguments = {name: values for names, values in things.items() for name in names}
    assert reverse("console")  # loads the site's URLs, whose converter these routes use
    routes = get_resolver("certification.console.routes").reverse_dict
    names = {name for name in routes if isinstance(name, str)}
    found = {n: reverse(n, args=arguments[n.partition("-")[2]]) for n in names - ABOUT_ONESELF}
    return SimpleNamespace(
        pages=[address for name, address in found.items() if name.startswith("console")],
        api=[address for name, address in found.items() if name.startswith("operator")],
    )


def statuses(client, addresses, methods=("get", "post", "delete")):
    return {getattr(client, method)(a).status_code for a in addresses for method in methods} - {405}


def test_pages_are_for_the_team_alone(addresses, operator, admin_client):
    other = Operator.objects.create(name="Other Ltd", approved_at=timezone.now())
    assert statuses(person("rival", other, is_owner=True), addresses.pages) == {404}
    for client in (Client(), bearer(operator), admin_client):
        for address in addresses.pages:
            reply = client.post(address)
            assert reply.status_code == 404 or reply.url.startswith(("/accounts/", "/console/join"))
    assert statuses(person("mate", operator), addresses.pages, ["get"]) == {200}


def test_the_api_is_for_the_right_token_alone(addresses, operator, owner):
    other = Operator.objects.create(name="Other Ltd", approved_at=timezone.now())
    about_the_agent = [address for address in addresses.api if "/helper" in address]
    sibling = Agent.objects.create(slug="sibling", operator=operator)
    assert statuses(Client(), addresses.api) == statuses(owner, addresses.api) == {401}
    assert statuses(bearer(other), addresses.api) == {404}
    assert statuses(bearer(sibling), about_the_agent) == {404}
    assert statuses(bearer(sibling), ["/api/v1/operator/spend"]) == {403}
    assert statuses(bearer(operator, "traces", "gate"), addresses.api) == {403}
    assert statuses(bearer(operator, "read"), addresses.api, ["get"]) == {200}
    assert statuses(bearer(operator, "read"), addresses.api, ["post", "delete"]) == {403}
    private = [address for address in addresses.api if address.endswith(("cases", "links"))]
    assert statuses(bearer(operator, "submit"), private, ["get", "post"]) == {403}

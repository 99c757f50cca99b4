from django.db import connection
from django.test.utils import CaptureQueriesContext

from evaluations.agents.models import Scope
from tests.feed.support import RENAMED, send
from tests.support.console import bearer
from tests.traces.conftest import logged_in

FEED, API = "/console/agents/desk/errors/", "/api/v1/operator/agents/desk/errors"
MARKUP = "<img src=x onerror=alert>"


def pages(agent):
    cluster = agent.clusters.order_by("pk").first()
    diagnosis = f"{FEED}diagnosis/{cluster.representative.otel_id}/"
    return [FEED, cluster.get_absolute_url(), diagnosis, f"{FEED}releases/"]


def queries(client, path):
    with CaptureQueriesContext(connection) as made:
        assert client.get(path).status_code == 200
    return len(made)


def test_an_empty_feed_says_how_to_fill_it(agent, member):
    assert "There are no traces yet" in member.get(FEED).text


def test_a_cluster_is_resolved_reopened_and_promoted_from_its_page(agent, member):
    send(agent, **RENAMED)
    page = agent.clusters.get().get_absolute_url()
    assert page in member.get(FEED).text
    assert "fixed in release 1.1" in member.post(page, {"fixed_in": "1.1"}, follow=True).text
    assert page not in member.get(FEED).text
    assert page in member.get(FEED, {"state": "resolved"}).text
    member.post(page, {"reopen": ""})
    assert page in member.get(FEED, {"release": "1.0", "layer": "tool_arguments"}).text
    assert page not in member.get(FEED, {"release": "2.0"}).text
    assert "a case in the dataset" in member.post(page, {"promote": ""}, follow=True).text
    assert "at most 100" in member.post(page, {"fixed_in": "x" * 101}, follow=True).text


def test_pages_take_no_more_queries_as_the_feed_grows(agent, member):
    send(agent, **RENAMED)
    token = bearer(agent.operator)
    token.get(API)

    def counted():
        return [*(queries(member, path) for path in pages(agent)), queries(token, API)]

    counted()
    few = counted()
    send(agent, 25, **RENAMED)
    send(agent, 5, release="0.9", days_ago=1)
    for letter in "abcdef":
        send(agent, name=f"get_{letter}", error="HTTP 503")
    assert counted() == few


def test_a_traces_text_stays_text(agent, member):
    send(agent, question=MARKUP, name=MARKUP, error=f"{MARKUP}\0", release=MARKUP)
    for path in pages(agent)[:3]:
        shown = member.get(path).text
        assert "&lt;img" in shown
        assert MARKUP not in shown


def test_a_sound_trace_is_given_no_cause(agent, member):
    assert "did not fail" in member.get(f"{FEED}diagnosis/{send(agent).otel_id}/").text


def test_nobody_else_sees_or_changes_any_of_it(agent, rival, admin_client):
    send(agent, error="Private words")
    outsider, key = logged_in(rival.operator, "outsider"), agent.clusters.get().key
    for path in pages(agent):
        assert (outsider.get(path).status_code, outsider.post(path).status_code) == (404, 404)
    assert bearer(rival.operator).get(f"{API}/{key}").status_code == 404
    assert bearer(agent.operator, Scope.TRACES).get(API).status_code == 403
    assert bearer(agent.operator, Scope.READ).put(f"{API}/{key}/resolution").status_code == 403
    for path in ("", f"{agent.clusters.get().pk}/change/"):
        shown = admin_client.get(f"/admin/replays/cluster/{path}").text
        assert key in shown
        assert "Private words" not in shown
        assert "get_order" not in shown


def test_the_api_lists_and_resolves_clusters(agent):
    trace, client = send(agent, 2, **RENAMED), bearer(agent.operator)
    [entry] = client.get(API).json()["results"]
    assert (entry["count"], entry["cluster"]["representative"]) == (2, trace.otel_id)
    path = f"{API}/{entry['cluster']['key']}"
    assert client.get(f"{path}/failures").json()["results"][0]["trace_id"] == trace.otel_id
    client.put(f"{path}/resolution", {"fixed_in": "1.1"}, "application/json")
    resolved = client.get(path).json()
    assert resolved["cluster"]["state"] == "resolved"
    assert client.get(API).json()["count"] == 0
    assert client.get(API, {"state": "lost"}).status_code == 400
    assert client.delete(f"{path}/resolution").status_code == 204
    assert client.get(path).json()["cluster"]["state"] == "open"

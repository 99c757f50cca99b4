import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from replays.datasets import shadowing
from replays.datasets.editing import terms_of
from replays.datasets.models import Dataset, DatasetVersion
from replays.datasets.promotion import promote
from tests.acceptance.browser import chromium, needs_chromium
from tests.datasets.support import arrive, failure, post_result, run

HOME = "/console/agents/helper/"
LISTS = ["dataset/", "dataset/gaps/", "dataset/versions/", "dataset/settings/", "gate/", "shadow/"]


def shadow(agent, traces):
    runs = [{"trace_id": t.otel_id, "revision": 1, "candidate": failure("rug")} for t in traces]
    shadowing.record_runs(agent, shadowing.PostedRuns(release="pr/7 & co", runs=runs))


@pytest.fixture
def pages(agent, traces, dataset):
    result = post_result(agent, dataset)
    shadow(agent, traces)
    details = [
        f"dataset/cases/{traces[0].otel_id}/",
        f"gate/{result.pk}/",
        f"gate/{result.pk}/cases/{result.cases.first().pk}/",
        "shadow/release/?name=pr%2F7+%26+co",
        f"shadow/runs/{agent.shadow_runs.last().pk}/",
    ]
    return [HOME + path for path in [*LISTS, *details]]


def test_each_page_works_while_there_is_nothing_to_show(agent, owner):
    assert {owner.get(HOME + path).status_code for path in LISTS} == {200}


def test_no_page_asks_more_of_the_database_as_it_fills(pages, agent, owner):
    def queries():
        with CaptureQueriesContext(connection) as made:
            assert {owner.get(path).status_code for path in pages} == {200}
        return len(made)

    queries()
    before = queries()
    more = arrive(agent, *(failure(f"item {n}") for n in range(20)))
    post_result(agent, promote(agent, more, by="ann", even_if_alike=True))
    shadow(agent, more)

    assert queries() == before


def test_a_near_duplicate_is_promoted_only_when_asked_twice(agent, owner):
    first, twin = arrive(agent, run(asked="Where is order 1"), run(asked="Where is order 2"))

    def press(trace, **more):
        return owner.post(f"{HOME}dataset/promote/", {"trace": trace.otel_id, **more}, follow=True)

    assert f'name="trace" value="{first.otel_id}"' in owner.get(first.get_absolute_url()).text
    assert "Promoted, as Dataset v1" in press(first).text
    assert "already in the dataset" in press(first).text
    assert "Promote it anyway" in press(twin).text
    assert "Promoted, as Dataset v2" in press(twin, even_if_alike="").text


def test_a_mistake_in_the_form_keeps_what_was_typed(traces, dataset, owner):
    path = f"{HOME}dataset/cases/{traces[0].otel_id}/"
    page = owner.post(path, {"expected_calls": "[{name: refund}]"}).text
    assert ("This is not JSON" in page, "[{name: refund}]" in page) == (True, True)
    assert "Field required" in owner.post(path, {"stubs": '[{"name": "a"}]'}).text


def test_the_schedule_can_be_turned_off(agent, owner):
    owner.post(f"{HOME}dataset/settings/", {"scheduled_limit": 20})
    assert (Dataset.of(agent).is_scheduled, Dataset.of(agent).scheduled_limit) == (False, 20)


@needs_chromium
def test_an_operator_edits_a_case_in_the_browser(live_server, dataset, agent, traces, owner):
    session = {"name": "sessionid", "value": owner.session.session_key, "url": live_server.url}
    with chromium() as browser:
        page = browser.new_page(base_url=live_server.url)
        page.context.add_cookies([session])
        page.goto(f"{HOME}dataset/cases/{traces[0].otel_id}/")
        page.get_by_role("button", name="Save").click()
        page.get_by_text("Nothing changed").wait_for()
        page.get_by_label("Expected calls").fill("[]")
        page.get_by_role("button", name="Save").click()
        page.get_by_text("Saved, as Dataset v3").wait_for()
    terms = terms_of(DatasetVersion.current(agent).cases.get(key=traces[0].otel_id))
    assert (terms["expected_calls"], len(terms["stubs"]), terms["pinned"]) == ([], 1, True)

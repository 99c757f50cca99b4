import pytest
from django.urls import reverse

from evaluations.agents.models import Operator
from evaluations.capture.captures import Target, start_capture
from evaluations.errors import Refused
from evaluations.events.models import Run
from evaluations.programme.models import Mail
from evaluations.work.models import Job
from replays.judges.requests import request_replay
from tests.support.console import bearer, person
from tests.support.server import error


def act(client, row, action):
    url = f"/admin/evaluations/{row._meta.model_name}/"
    return client.post(url, {"action": action, "_selected_action": row.pk})


def test_approval_is_mailed_once_and_cannot_be_taken_back(manager, reviewer, owned):
    Operator.objects.update(approved_at=None)
    operator, url = owned.operator, f"/admin/evaluations/operator/{owned.operator_id}/"
    assert "1</span> Operators to approve" in manager.get("/admin/").text
    act(reviewer, operator, "approve")
    assert not Mail.objects.exists()
    act(manager, operator, "approve")
    act(manager, operator, "approve")
    assert Mail.objects.get().subject == "Rejudge has approved Owner Ltd"

    manager.post(url + "change/", {"name": "Renamed", "approved_at_0": "", "approved_at_1": ""})
    first = operator.history.earliest().history_id
    assert manager.post(f"{url}history/{first}/", {"name": "Reverted"}).status_code == 403
    assert manager.post(url + "delete/", {"post": "yes"}).status_code == 403
    assert Operator.objects.get(name="Renamed").approved_at


def test_the_button_on_a_waiting_operators_page_approves_it(manager, operator):
    Operator.objects.update(approved_at=None)
    waiting = "/admin/evaluations/operator/?state=waiting"
    assert manager.get(waiting).context["cl"].result_count == 1
    url = f"/admin/evaluations/operator/{operator.pk}/change/"
    assert "Save and approve" in manager.get(url).text
    manager.post(url, {"name": operator.name, "monthly_budget": "25", "_approve": "Yes"})
    assert Operator.objects.get().monthly_budget == 25
    assert manager.get(waiting).context["cl"].result_count == 0


def test_the_list_of_runs_says_what_a_capture_is_about(world, manager, owned, endpoint):
    world.evaluate(9)
    start_capture(owned, world.suite, Target(endpoint.url))
    found = manager.get("/admin/evaluations/job/?q=helper").text
    assert "Asking the endpoint of Helper &lt;b&gt;&amp;&lt;/b&gt;, on basics v1" in found


def test_a_suspension_stops_spending_and_tokens_and_leaves_the_record(
    world, manager, owned, client
):
    operator, api, score = owned.operator, bearer(owned.operator), "/api/v1/agents/helper/score"
    certificate = world.certify(world.evaluate(9, agent=owned))
    under_way = world.submit(8, agent=owned, payer=operator)
    act(manager, operator, "suspend")
    operator.refresh_from_db()

    assert world.work(under_way).calls_done == 0
    assert api.get("/api/v1/operator/agents").status_code == 401
    with pytest.raises(Refused, match="suspended Owner Ltd"):
        world.submit(7, agent=owned, payer=operator)
    assert "Staff have suspended" in person("mate", operator).get("/console/").text
    assert str(certificate.pk) in client.get(score).text
    assert Mail.objects.filter(subject__endswith="Owner Ltd is suspended").count() == 1

    act(manager, operator, "reinstate")
    assert world.finish(under_way).composite == 80
    assert api.get("/api/v1/operator/agents").status_code == 200


def test_a_run_that_staff_pause_stays_paused_until_they_resume_it(world, manager, reviewer):
    event = world.evaluate(9)
    run = request_replay(event, "judge_update")
    act(reviewer, run.job, "pause")
    assert Job.objects.get(pk=run.pk).state == "running"
    act(manager, run.job, "pause")
    request_replay(event, "judge_update")
    assert world.work(run).calls_done == 0
    act(manager, run.job, "resume")
    assert world.finish(run).replay_of == event


def test_a_paused_run_says_why_and_what_would_move_it(world, reviewer):
    world.server.respond = lambda request: error(401)
    job = world.work(world.submit(9))
    page = reviewer.get(f"/admin/evaluations/job/{job.pk}/change/").text
    for fact in ("had its key rejected", "mend the cause", "10 calls to go (32 at once)"):
        assert fact in page


def test_an_event_is_replayed_after_its_cost_is_shown(world, reviewer):
    event = world.evaluate(9)
    url = reverse("admin:replay-event", args=[event.pk])
    assert url in reviewer.get(f"/admin/evaluations/event/{event.pk}/change/").text
    given = {"panel": world.autumn.pk, "reason": "judge_update", "note": "New judges."}
    assert "30 calls" in reviewer.post(url, given | {"start": world.spring.pk}).text
    assert Run.objects.count() == 1
    given["start"] = world.autumn.pk
    reviewer.post(url, given)
    replay = world.finish(Run.objects.get(requested_by=reviewer.user))
    assert (replay.delta, replay.note) == (-10, "New judges.")

    world.add_suite("basics", 11)
    assert "has changed since" in reviewer.post(url, given).text

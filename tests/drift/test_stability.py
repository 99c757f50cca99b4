from datetime import timedelta

import pytest
import time_machine
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from evaluations.events.models import Event
from evaluations.programme.models import Mail
from evaluations.scoring.scorecard import Rule, reach_verdict
from evaluations.scoring.specs import Dimension, PanelSpec, RubricSpec
from replays.stability import tasks
from replays.stability.calibration import calibrations
from replays.stability.measures import Sitting, delta_shares
from replays.stability.models import Canary, CanaryRound
from tests.support.server import error, verdict
from tests.support.world import by_worth


def test_each_judge_has_its_bias_agreement_trimming_failures_and_repeatability(world, client):
    given = {"five-0": 10, "five-1": 7, "five-2": 7, "five-3": 7, "five-4": 6}

    def respond(request):
        if request.model == "five-1" and "Question 9" in request.text:
            return error(400, "Refused by the content policy.", "content_filter")
        return verdict(given[request.model])

    world.server.respond, panel = respond, world.panel("five", size=5)
    original = world.evaluate(7, panel=panel)
    first = client.get("/api/v1/judges?suite=basics").json()["judges"]
    columns = ("bias", "agreement", "share_trimmed", "failure_rate", "repeat_difference")
    assert [[judge[name] for name in columns] for judge in (first[0], first[1], first[4])] == [
        pytest.approx([30, 0, 1, 0, None]),
        pytest.approx([0, 1, 0, 0.1, None], abs=1e-9),
        pytest.approx([-10, 1, 1, 0, None]),
    ]

    given["five-2"] = 8.5
    replay = world.replay(original, panel)
    judges = client.get(f"/api/v1/events/{replay.pk}/judges").json()["judges"]
    assert [judge["repeat_difference"] for judge in judges] == [0, 0, 15, 0, 0]
    assert [j["delta_share"] for j in judges] == pytest.approx([0, 0, replay.delta, 0, 0], abs=1e-9)
    assert "five-2" in client.get(reverse("stability")).text
    assert "+5.25" in render_to_string("drift/parts/judges.html", {"event": replay})


marks = st.lists(st.tuples(st.integers(1, 5), st.integers(1, 5)), min_size=3, max_size=5)


@given(st.lists(st.tuples(marks, marks), min_size=1, max_size=4))
def test_the_judges_shares_add_up_to_the_delta(cases):
    rubric = RubricSpec(1, 5, (Dimension("a", 3), Dimension("b", 1)))
    panel = PanelSpec(tuple("vwxyz"), 0.2, 3)

    def lines(side):
        silent = {"case": "none", "silent": True, "checks": {}, "judgments": []}
        return [silent] + [
            silent
            | {"case": str(n), "silent": False}
            | {
                "judgments": [
                    {"judge": judge, "status": "ok", "scores": {"a": a, "b": b}}
                    for judge, (a, b) in zip(panel.judges, case[side], strict=False)
                ]
            }
            for n, case in enumerate(cases)
        ]

    old, new = (reach_verdict(lines(s), rubric, panel, Rule("", 90, 1)).composite for s in (0, 1))
    shares = delta_shares(*(Sitting(lines(side), rubric, panel) for side in (0, 1)))
    assert sum(shares.values()) == pytest.approx(new - old, abs=1e-9)


def test_the_canary_is_quiet_until_a_provider_changes_what_it_serves(world, staff, client):
    world.add_suite("basics", 30)
    baseline = world.evaluate([4 + n / 6 for n in range(30)])

    def round_after(days):
        with time_machine.travel(timezone.now() + timedelta(days=days)):
            tasks.start_canaries()
            tasks.start_canaries()
            CanaryRound.objects.filter(alarms__isnull=True).update(started_at=timezone.now())
        started = CanaryRound.objects.filter(alarms__isnull=True).first()
        return started and world.finish(started.run)

    assert round_after(1) is None
    event = round_after(8)
    assert (event.standing, event.cases, CanaryRound.objects.get().alarms) == ("canary", 20, [])
    assert round_after(9) is None

    def changed(request):
        if request.model == "spring-0":
            return verdict(1, model="spring-0")
        if request.model == "spring-1":
            request.body["model"] = "spring-1-new"
        return by_worth(request)

    world.server.respond = changed
    round_after(16)
    round_after(24)
    alarms = CanaryRound.objects.latest("pk").alarms
    assert [(alarm["judge"], alarm["what"]) for alarm in alarms] == [
        ("spring-0", "scores"),
        ("spring-1", "served_model"),
    ]
    assert "points lower" in Mail.objects.get(to=staff.email).body
    assert "is answered by spring-1-new" in client.get(reverse("stability")).text
    assert (Event.objects.canonical().get(), Canary.objects.count()) == (baseline, 1)


def test_staff_score_answers_blind_and_see_each_judge_against_them(world, admin_client):
    world.add_suite("basics", 2)
    world.replay(world.evaluate(8, agent="famous"))
    world.evaluate(3, suite=world.add_suite("practice", certifying=False))
    url = reverse("admin:replays_staffscore_add")
    for _ in range(2):
        page = admin_client.get(url)
        assert ("worth 8" in page.text, "famous" in page.text) == (True, False)
        answer = {"answer": page.context["transcript"].pk}
        assert admin_client.post(url, answer | {"score_0": 11}).context["form"].errors
        admin_client.post(url, answer | {"score_0": 6.5})
    assert "No judged answer is left" in admin_client.get(url).text
    assert {(c.judge.name[:6], c.answers, c.bias.value, c.agreement) for c in calibrations()} == {
        ("autumn", 2, 5, 1),
        ("spring", 2, 15, 0),
    }
    assert "+15.00" in admin_client.get(reverse("admin:replays_staffscore_changelist")).text

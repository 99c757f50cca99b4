from datetime import timedelta
from decimal import Decimal

import pytest
import time_machine
from django.contrib.auth.models import User
from django.urls import reverse
from django.utils import timezone

from certification.certificates.models import Tier
from evaluations.agents.models import Agent, Member
from evaluations.agents.versions import Declaration, declare_version
from evaluations.errors import Refused
from evaluations.events.models import Event, Run
from evaluations.programme.models import Mail
from evaluations.work import leases
from evaluations.work.models import Job
from replays.campaigns import tasks
from replays.campaigns.models import Campaign
from replays.campaigns.planning import adopt_panel, preview_panel
from replays.campaigns.running import advance, pause, resume, run_to_end
from replays.judges.requests import request_replay
from tests.support.server import error
from tests.support.world import by_worth


def replays():
    return Event.objects.filter(replay_of__isnull=False).order_by("leaf_id")


def test_drift_over_the_threshold_replays_everyone_once_and_tells_operators(
    world, crowd, operator, client, drift_settings
):
    Member.objects.create(operator=operator, user=User.objects.create(email="owner@example.com"))
    Agent.objects.filter(slug="agent-1").update(operator=operator)
    # Of those outside the sample (60, 70 and 80), only 70 will cross a threshold.
    Tier.objects.all().delete()
    Tier.objects.create(name="Only", threshold=66)
    drift_settings(replays_at_once=1)
    campaign = adopt_panel(world.suite, world.autumn, note="Stricter <b>judges</b>.")
    run_to_end(campaign)

    assert campaign.state == "finished"
    assert campaign.finding.objections == ["Drift is over the threshold of 2 points."]
    order = [event.replay_of.composite for event in replays()]
    assert (sorted(order[:5]), order[5]) == ([55, 65, 75, 80, 90], 70)
    assert sorted(order) == [event.composite for event in crowd]
    announcement, report = Mail.objects.filter(key__startswith="campaign").order_by("pk")
    assert "agent-1" in announcement.body
    assert "60.00 before, 50.00 now" in report.body
    assert "agent-2" not in announcement.body + report.body

    assert "<svg" in client.get(reverse("campaigns")).text
    page = client.get(campaign.get_absolute_url()).text
    assert (page.count("<circle"), "&lt;b&gt;" in page) == (8, True)
    [listed] = client.get("/api/v1/campaigns").json()["results"]
    assert (listed["replayed"], listed["sample"]["drift"]["value"]) == (8, -10)
    rows = client.get(f"/api/v1/campaigns/{campaign.pk}/replays").json()["results"]
    assert {row["delta"] for row in rows} == {-10}


def test_a_panel_that_scores_the_same_defers_the_rest_until_staff_ask(world, crowd, client):
    campaign = adopt_panel(world.suite, world.panel("summer"))
    run_to_end(campaign)
    assert (campaign.state, replays().count()) == ("deferred", 5)
    assert "were deferred" in client.get(reverse("campaigns")).text
    resume(campaign)
    run_to_end(campaign)
    assert (campaign.state, replays().count()) == ("finished", 8)


def test_a_preview_changes_no_score_and_is_not_announced(world, crowd, client):
    campaign = preview_panel(world.suite, world.autumn)
    assert preview_panel(world.suite, world.autumn) == campaign
    run_to_end(campaign)
    assert campaign.finding.sample.drift.value == -10
    assert [event.standing for event in replays()] == ["trial"] * 5
    assert set(Event.objects.canonical()) == set(crowd)
    assert world.suite.adoption().panel == world.spring
    assert client.get("/api/v1/campaigns").json()["results"] == []


def test_a_campaign_stops_at_its_budget_and_goes_on_when_that_is_raised(
    world, crowd, staff, drift_settings
):
    priced = world.panel("autumn-priced", input_price=100, output_price=0)
    drift_settings(campaign_budget=4)
    campaign = adopt_panel(world.suite, priced)
    run_to_end(campaign)
    assert campaign.status == "paused"
    assert 0 < replays().count() < 8
    assert Decimal("0.9") * replays().count() == campaign.items.progress().spent.cost <= 4
    assert "Its budget is $4.00" in Mail.objects.get(to=staff.email).body

    Campaign.objects.update(budget=20)
    resume(campaign)
    run_to_end(campaign)
    assert (campaign.state, replays().count()) == ("finished", 8)


def test_a_buyers_replay_goes_ahead_of_a_campaign_even_one_that_is_paused(world, crowd):
    campaign = adopt_panel(world.suite, world.panel("autumn-narrow", concurrency=3))
    advance(campaign)
    assert campaign.items.under_way().count() == 4
    waiting, started = campaign.items.waiting().last(), campaign.items.under_way().last()

    own = request_replay(waiting.event, "buyer_request")
    claims = leases.claim(Job.objects.all(), room=100)
    assert {claim.chunk.job_id for claim in claims} == {own.pk}
    own.job.chunks.release()

    pause(campaign)
    joined = request_replay(started.event, "buyer_request")
    assert joined == started.run
    assert {world.finish(run).replay_of for run in (own, joined)} == {waiting.event, started.event}
    run_to_end(campaign)
    assert replays().count() == 2

    resume(campaign)
    run_to_end(campaign)
    assert (campaign.state, replays().count()) == ("finished", 8)


def test_a_wrong_key_holds_the_campaign_and_a_mended_panel_takes_over(world, crowd):
    world.server.respond = lambda r: error(401) if "wrong" in r.model else by_worth(r)
    first = adopt_panel(world.suite, world.panel("wrong"))
    run_to_end(first)
    assert "key rejected" in first.obstacle
    run_to_end(adopt_panel(world.suite, world.autumn))
    first.refresh_from_db()
    assert (first.state, replays().count()) == ("superseded", 8)
    assert not Job.objects.filter(state="paused").exists()


def test_a_changed_agent_is_skipped_and_a_late_evaluation_is_taken_in(world):
    changed, _ = world.evaluate(8, agent="changed"), world.evaluate(7)
    declare_version(changed.agent, Declaration(system_prompt="New."))
    late = world.submit(6, agent="late")
    campaign = adopt_panel(world.suite, world.autumn)
    world.finish(late)
    run_to_end(campaign)
    assert {event.agent.slug for event in replays()} == {"helper", "late"}
    assert "Submit new evidence" in campaign.items.get(event=changed).skipped_because


def test_a_certifying_suite_needs_three_judges_and_an_empty_one_no_campaign(world):
    with pytest.raises(Refused, match="needs 3 judges"):
        adopt_panel(world.suite, world.panel("pair", size=2))
    assert adopt_panel(world.suite, world.autumn) is None
    assert world.suite.adoption().panel == world.autumn


def test_a_practice_suites_campaign_is_not_public(world, client):
    practice = world.add_suite("practice", certifying=False)
    world.evaluate(8, suite=practice)
    campaign = adopt_panel(practice, world.autumn)
    run_to_end(campaign)
    assert "practice" not in client.get(reverse("campaigns")).text
    for path in (campaign.get_absolute_url(), f"/api/v1/campaigns/{campaign.pk}/replays"):
        assert client.get(path).status_code == 404
    assert client.get("/api/v1/judges").json()["judges"] == []


def test_old_scores_are_refreshed_once(world):
    old = world.evaluate(8)
    tasks.refresh_old_scores()
    assert not Campaign.objects.exists()
    with time_machine.travel(timezone.now() + timedelta(days=370)):
        tasks.refresh_old_scores()
        tasks.refresh_old_scores()
    run_to_end(Campaign.objects.get())
    assert [(event.replay_of, event.reason) for event in replays()] == [(old, "periodic_refresh")]


def test_staff_see_the_cost_then_preview_adopt_pause_and_resume(world, crowd, admin_client):
    url = reverse("admin:adopt-panel", args=[world.suite.pk])
    assert "already uses" in admin_client.post(url, {"panel": world.spring.pk}).text
    chosen = {"panel": world.autumn.pk}
    assert "unpriced tokens" in admin_client.post(url, chosen | {"step": "adopt"}).text
    assert not Campaign.objects.exists()
    for step in ("preview", "adopt"):
        page = admin_client.post(
            url, chosen | {"step": step, "costed": world.autumn.pk}, follow=True
        )
        assert "is being replayed" in page.text
    campaign = Campaign.objects.get(kind="adoption")

    def act(action):
        data = {"action": action, "_selected_action": campaign.pk}
        admin_client.post(reverse("admin:replays_campaign_changelist"), data)
        tasks.advance_campaigns()
        return Run.objects.filter(campaign_items__campaign=campaign).count()

    assert (act("pause"), act("resume")) == (0, 4)


def test_adopting_takes_the_permission(world, staff, client):
    client.force_login(staff)
    for url in (
        reverse("admin:adopt-panel", args=[world.suite.pk]),
        *(reverse(f"admin:replays_{name}_add") for name in ("withdrawal", "import", "staffscore")),
    ):
        assert client.post(url).status_code == 403

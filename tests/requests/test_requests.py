import re
from datetime import timedelta
from decimal import Decimal

import pytest
import time_machine
from django.utils import timezone

from certification.certificates.models import Decision
from certification.requests.handling import accept, refuse
from certification.requests.models import BuyerRequest, Requester, RequestSettings
from certification.requests.tasks import forget_unconfirmed
from evaluations.agents.versions import Declaration, declare_version
from evaluations.errors import Refused
from evaluations.events.models import Run
from evaluations.programme.models import Mail
from evaluations.scoring.models import JudgeProfile
from replays.judges.requests import request_replay

MARKUP = "<script>alert(1)</script>"


class Buyer:
    def __init__(self, client, email):
        self.client, self.email = client, email

    def fill_in(self, kind="replay", agent="helper"):
        form = {"suite": "basics", "kind": kind, "email": self.email, "note": MARKUP}
        return self.client.post(f"/agents/{agent}/request/", form, follow=True)

    def ask(self, *arguments, **options):
        self.fill_in(*arguments, **options)
        return self.client.post(self.link, follow=True).text

    @property
    def mail(self):
        return Mail.objects.filter(to=self.email).latest("pk").body

    @property
    def link(self):
        return re.search(r"/requests/\S+", self.mail)[0]

    @property
    def status(self):
        return self.client.get(self.link).text


@pytest.fixture
def ann(client):
    return Buyer(client, "ann@example.com")


@pytest.fixture
def bo(client):
    return Buyer(client, "bo@example.com")


@pytest.fixture
def event(world):
    JudgeProfile.objects.update(input_price=100, output_price=100)
    return world.evaluate(9)


def decide(admin_client, decision, why=""):
    path = f"/admin/certification/buyerrequest/{BuyerRequest.objects.get().pk}/change/"
    assert MARKUP not in admin_client.get(path).text
    form = {"decision": decision, "why": why}
    form |= {"requesters-TOTAL_FORMS": 0, "requesters-INITIAL_FORMS": 0}
    return admin_client.post(path, form, follow=True).text


def test_nothing_happens_until_the_mailed_link_is_confirmed(event, ann):
    answer = ann.fill_in()
    assert ann.link not in answer.text
    assert "Confirm my request" in ann.status
    assert not BuyerRequest.objects.exists()
    with time_machine.travel(timezone.now() + timedelta(days=4)):
        assert "expired" in ann.client.post(ann.link).text
        forget_unconfirmed()
    assert not Requester.objects.exists()


def test_within_budget_requests_run_at_once_merge_and_share_the_cost(world, event, ann, bo):
    RequestSettings.objects.update(monthly_budget=10)
    assert "Under way" in ann.ask()
    assert "2 requests" in bo.ask()
    replay = world.finish(BuyerRequest.objects.get().run)

    assert (replay.reason, replay.note) == ("buyer_request", "")
    assert [r.cost for r in Requester.objects.all()] == [replay.cost / 2] * 2
    assert replay.cost > 0
    assert all(replay.get_absolute_url() in text for text in (ann.mail, bo.mail, bo.status))
    assert "has had its replay" in ann.fill_in().text


def test_the_budget_counts_what_is_already_promised(world, event, ann):
    world.evaluate(8, agent="second")
    RequestSettings.objects.update(monthly_budget=event.run.estimated_cost * Decimal("1.5"))
    assert "Under way" in ann.ask()
    assert "Waiting for staff" in ann.ask(agent="second")


def test_past_the_budget_staff_are_told_and_decide(world, event, ann, admin_client, admin_user):
    assert "Staff will decide by" in ann.ask()
    assert Mail.objects.filter(to=admin_user.email, subject__contains="needs a decision").exists()
    assert Run.objects.count() == 1
    decide(admin_client, "accept")
    world.finish(BuyerRequest.objects.get(decided_by=admin_user).run)
    assert "There is a new verdict" in ann.status


def test_a_refusal_needs_a_reason_gives_it_and_is_final(event, ann, admin_client):
    ann.ask()
    seen_by_another_reviewer = BuyerRequest.objects.get()
    assert "needs a reason" in decide(admin_client, "refuse")
    decide(admin_client, "refuse", f"No budget. {MARKUP}")
    assert "No budget." in ann.mail
    assert "No budget. &lt;script&gt;" in ann.status
    with pytest.raises(Refused, match="already refused"):
        accept(seen_by_another_reviewer)


def test_a_replay_that_has_started_cannot_be_refused(event, ann):
    ann.ask()
    accept(BuyerRequest.objects.get())
    with pytest.raises(Refused, match="already under way"):
        refuse(BuyerRequest.objects.get(), reason="Second thoughts.")


def test_work_done_for_another_reason_answers_a_request_at_no_cost(world, event, ann):
    ann.ask()
    run = request_replay(event, "periodic_refresh")
    accept(BuyerRequest.objects.get())
    assert world.finish(run) == BuyerRequest.objects.get().result
    assert Requester.objects.get().cost == 0


def test_fresh_evidence_is_asked_of_the_operator_and_no_replay_will_do(
    world, event, ann, admin_client
):
    ann.ask("evidence")
    decide(admin_client, "accept")
    assert Decision.objects.get().kind == "request_evidence"
    world.replay(event)
    assert "was asked for fresh evidence" in ann.status
    assert world.evaluate(7) == BuyerRequest.objects.get().result


def test_a_replay_of_a_changed_agent_is_refused_with_what_to_do_instead(event, ann):
    ann.fill_in()
    declare_version(event.agent, Declaration(model="other"))
    assert "new evidence" in ann.client.post(ann.link, follow=True).text
    assert BuyerRequest.objects.get().state == "refused"


def test_the_form_is_limited_by_e_mail_and_by_network(event, ann, bo):
    RequestSettings.objects.update(daily_per_email=1, daily_per_address=2)
    assert [ann.fill_in().status_code for _ in range(2)] == [200, 429]
    assert bo.fill_in().status_code == 200
    assert "from your network" in Buyer(bo.client, "cy@example.com").fill_in().text
    assert Requester.objects.count() == 2

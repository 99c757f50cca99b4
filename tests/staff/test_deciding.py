from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone
from django.utils.formats import date_format

from certification.certificates.models import Certificate, Decision, Review
from certification.staff.groups import REVIEWER
from evaluations.agents.versions import Declaration, declare_version
from evaluations.programme.models import Mail
from tests.staff.conftest import staff_client
from tests.support.threads import together

QUEUE = "/admin/certification/review/"


class Screen:
    """The decision screen as one reviewer opened it."""

    def __init__(self, client, event):
        self.client = client
        self.url = reverse("admin:decide", args=[event.agent_id, event.suite_id])
        self.page = client.get(self.url)
        self.form = self.page.context["form"]

    @property
    def offered(self):
        return {label: value for value, label in self.form.fields["choice"].widget.choices}

    def choose(self, label, **more):
        [choice] = [value for name, value in self.offered.items() if name.startswith(label)]
        data = {"seen": self.form["seen"].value(), "choice": choice, "reason": "Because <i>."}
        self.page = self.client.post(self.url, data | more)
        if self.page.status_code == 200:
            self.form = self.page.context["form"]
        return self.page


def kinds():
    return list(Decision.objects.order_by("pk").values_list("kind", flat=True))


def test_all_six_decisions_are_made_on_one_screen_and_mailed_with_lineage(world, reviewer, owned):
    original = world.evaluate(9, agent=owned)
    Screen(reviewer, original).choose("Reject")
    Screen(reviewer, original).choose("Grant Gold")
    Screen(reviewer, world.replay(original, world.spring)).choose("Renew Gold")
    lower = world.replay(original)
    Screen(reviewer, lower).choose("Ask for", due=timezone.now().date() + timedelta(days=9))
    Screen(reviewer, lower).choose("Change the tier to Silver")
    assert not Review.objects.open().exists()
    Screen(reviewer, lower).choose("Revoke")

    assert kinds() == ["reject", "grant", "renew", "request_evidence", "change_tier", "revoke"]
    states = [certificate.state for certificate in Certificate.objects.with_state()]
    assert states == ["revoked", "superseded", "superseded"]
    for decision in Decision.objects.all():
        mail, event = Mail.objects.get(key=f"decision:{decision.pk}"), decision.event
        assert (decision.decided_by, mail.to) == (reviewer.user, "owner@example.com")
        assert mail.subject.startswith(f"{decision.get_kind_display()}: Helper <b>&</b>")
        for fact in (event.pk, event.panel.digest, event.kind, "Because <i>."):
            assert str(fact) in mail.body


def test_the_operator_hears_of_a_review_and_of_when_it_would_lapse(world, owned):
    original = world.evaluate(9, agent=owned)
    world.certify(original)
    replay = world.replay(original)
    review = Review.objects.open().get()
    body = Mail.objects.get(key=f"review:{review.pk}").body
    assert f"lapses on {date_format(review.due_at)}" in body
    assert str(replay.pk) in body


def test_the_screen_holds_what_a_decision_needs(world, reviewer, owned):
    original = world.evaluate([0.5, 10, 10, 10, 10, 10, 10, 10, 10, 10], agent=owned)
    world.certify(original)
    screen = Screen(reviewer, world.replay(original))
    text, comparison = screen.page.text, screen.page.context["comparison"]
    for fact in ("90.50", "81.00", "10 of 10", "self-reported", "Borderline", "autumn-0"):
        assert fact in text
    assert "<b>&</b>" not in text
    assert [move.delta for move in comparison.cases] == [-10] * 8
    assert not [label for label in screen.offered if label.startswith(("Reject", "Renew"))]
    assert "Change its tier, or revoke it" in text
    case = f"{QUEUE}cases/{original.pk}/?case=c001"
    assert f'href="{case}"' in text
    read = reviewer.get(case).text
    assert all(part in read for part in ("Private answer, worth 10", "Secret reference 1."))
    assert (read.count("Private reasoning."), "Secret reference 2." in read) == (3, False)


@pytest.mark.parametrize("first", ["Grant Gold", "Ask for"])
def test_the_second_of_two_reviewers_is_told_who_decided(world, reviewer, first):
    event = world.evaluate(9)
    mine, theirs = Screen(reviewer, event), Screen(staff_client("sam", REVIEWER), event)
    mine.choose(first, due="2999-01-01")
    assert "rhea decided this" in theirs.choose("Grant Silver").text
    assert len(kinds()) == 1


@pytest.mark.django_db(transaction=True)
def test_reviewers_who_decide_at_one_moment_leave_one_decision(world):
    event = world.evaluate(9)
    screens = [Screen(staff_client(f"reviewer-{n}", REVIEWER), event) for n in range(3)]
    tiers = ["Grant Gold", "Grant Silver", "Grant Bronze"]
    data = [{"seen": s.form["seen"].value(), "reason": "Mine."} for s in screens]

    def post(n):
        choice = screens[n].offered[tiers[n]]
        return screens[n].client.post(screens[n].url, data[n] | {"choice": choice}).status_code

    assert sorted(together(post, 3)) == [200, 200, 302]
    assert kinds() == ["grant"]


def test_a_decision_on_a_score_that_moved_is_refused_and_keeps_the_reason(world, reviewer):
    original = world.evaluate(9)
    screen = Screen(reviewer, original)
    replay = world.replay(original)
    assert "The score has moved" in screen.choose("Grant Silver").text
    assert (kinds(), screen.form["reason"].value()) == ([], "Because <i>.")
    assert not screen.form["choice"].value()
    screen.choose("Grant Silver")
    assert Certificate.objects.get().event == replay


def test_a_decision_is_refused_if_a_review_opened_meanwhile(world, reviewer):
    event = world.evaluate(9)
    world.certify(event)
    screen = Screen(reviewer, event)
    declare_version(event.agent, Declaration(model="other"))
    assert "A review opened" in screen.choose("Change the tier to Silver").text


def test_a_decision_needs_its_reason_and_its_date(world, reviewer):
    screen = Screen(reviewer, world.evaluate(9))
    assert "required" in screen.choose("Grant Gold", reason=" ").text
    assert "Give the date" in screen.choose("Ask for").text
    assert "in the future" in screen.choose("Ask for", due="2001-01-01").text
    assert "no longer open" in screen.choose("Reject", choice="grant:Platinum").text
    assert kinds() == []


def test_a_certificate_on_an_older_suite_version_can_be_revoked_alone(world, reviewer):
    old = world.certify(world.evaluate(9))
    world.add_suite("basics", 11)
    new = world.certify(world.evaluate(7))
    Screen(reviewer, new.event).choose("Revoke the Gold")
    assert (Decision.objects.latest("pk").ends, Certificate.objects.live().get()) == (old, new)


def test_the_queue_shows_what_waits_soonest_first(world, reviewer):
    later, sooner, decided = (world.evaluate(9, agent=name) for name in "abc")
    world.certify(decided)
    Screen(reviewer, sooner).choose("Reject")
    Screen(reviewer, sooner).choose("Ask for", due=timezone.now().date() + timedelta(days=3))
    listed = reviewer.get(QUEUE).context["cl"].result_list
    assert [review.agent for review in listed] == [sooner.agent, later.agent]
    assert reviewer.get(QUEUE + "?state=decided").context["cl"].result_count == 2
    assert reviewer.get(QUEUE + "?state=overdue").context["cl"].result_count == 0


def test_staff_in_no_group_can_neither_see_nor_decide(world):
    event, nobody = world.evaluate(9), staff_client("nobody")
    url = reverse("admin:decide", args=[event.agent_id, event.suite_id])
    assert (nobody.get(url).status_code, nobody.post(url).status_code) == (403, 403)
    assert "in no group yet" in nobody.get("/admin/").text


def test_the_decision_screen_takes_few_queries(
    world, reviewer, owned, django_assert_max_num_queries
):
    original = world.evaluate(9, agent=owned)
    world.certify(original)
    for _ in range(4):
        world.replay(original)
    with django_assert_max_num_queries(28):
        Screen(reviewer, original)

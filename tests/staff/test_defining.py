import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from certification.certificates.models import PolicyVersion, Tier
from evaluations.programme.models import Programme, Spend
from evaluations.scoring.models import Judge, Panel, Rubric, Suite
from evaluations.scoring.prompts import DEFAULT_PROMPT
from tests.support.server import completion, error
from tests.support.world import KEY

CASES = "\ufeffID,Input,Reference\r\n" + "".join(f"c{n:03},Why {n}?,So.\r\n" for n in range(10))


def add(kind):
    return f"/admin/evaluations/{kind}/add/"


def upload(text=CASES):
    return SimpleUploadedFile("cases.csv", text.encode())


def as_shown(client, url):
    """What a browser would send back from the form, untouched."""
    values = {field.name: field.value() for field in client.get(url).context["form"]}
    return {
        name: value.replace("\n", "\r\n") if isinstance(value, str) else value
        for name, value in values.items()
        if value is not None and value is not False
    }


def errors(response):
    return {name: " ".join(texts) for name, texts in response.context["form"].errors.items()}


@pytest.fixture
def judge_form(judges):
    return {
        "name": "New judge",
        "model_id": "openai/fresh",
        "api_base": judges.url,
        "api_key_env": "JUDGE_KEY",
        "prompt": DEFAULT_PROMPT,
        "reply_format": "schema",
    }


def test_a_programme_made_in_forms_scores_and_certifies(world, manager, judge_form):
    rubric = {"name": "tone", "low": 0, "high": 10, "name_0": "quality", "weight_0": 2}
    manager.post(add("rubric"), rubric | {"name_1": "", "weight_1": 1})
    for n in range(3):
        manager.post(add("judge"), judge_form | {"name": f"new-{n}", "seed": n})
    seats = [judge.pk for judge in Judge.objects.filter(name__startswith="new")]
    manager.post(add("panel"), {"name": "winter", "judges": seats, "trim": 0.2})
    suite = {"name": "Support", "rubric": Rubric.named("tone").pk, "certifying": "on"}
    manager.post(add("suite"), suite | {"cases": upload()})

    suite, panel = Suite.named("support"), Panel.named("winter")
    choose = reverse("admin:first-panel", args=[suite.pk])
    assert choose in manager.get(f"/admin/evaluations/suite/{suite.pk}/change/").text
    manager.post(choose, {"panel": panel.pk})
    assert suite.adoption().panel == panel
    assert world.certify(world.evaluate(9, suite=suite, panel=panel)).tier == "Gold"
    assert "has results" in manager.post(choose, {"panel": world.autumn.pk}).text


def test_a_form_sent_back_untouched_makes_no_new_version(world, manager):
    judge = world.judge("wordy", prompt="One line.\nAnother.", temperature=0)
    for row in (world.rubric, judge, world.spring, world.suite):
        url = f"{add(row._meta.model_name)}?from={row.pk}"
        assert (
            "needed no new version" in manager.post(url, as_shown(manager, url), follow=True).text
        )


def test_a_new_version_of_a_suite_keeps_its_panel_and_a_taken_name_is_refused(world, manager):
    world.evaluate(9)
    url = f"{add('suite')}?from={world.suite.pk}"
    given = as_shown(manager, url)
    assert "taken" in errors(manager.post(add("suite"), given | {"cases": upload()}))["name"]
    manager.post(url, given | {"cases": upload()})
    assert str(world.suite.adoption()) == "basics v2 under spring v1"


def test_a_new_model_does_not_inherit_the_old_ones_price(world, manager):
    url = f"{add('judge')}?from={world.judge('paid', input_price=1, output_price=2).pk}"
    manager.post(url, as_shown(manager, url) | {"model_id": "openai/unlisted"})
    assert (Judge.named("paid").version, Judge.named("paid").profile.prices) == (2, None)


def test_errors_point_at_the_row_and_store_nothing(world, manager):
    suite = {"name": "broken", "rubric": world.rubric.pk, "cases": upload(CASES + "c000,Again?,")}
    assert "cases.csv, line 12" in errors(manager.post(add("suite"), suite))["cases"]
    rubric = {"name": "broken", "low": 0, "high": 5, "name_0": "", "name_1": "x", "weight_1": 0}
    assert list(errors(manager.post(add("rubric"), rubric))) == ["weight_1"]
    panel = {"name": "broken", "judges": [world.spring.seated[0].pk], "trim": 0, "quorum": 2}
    assert "needs a quorum" in errors(manager.post(add("panel"), panel))["__all__"]
    assert not any(kind.objects.filter(name="broken") for kind in (Suite, Rubric, Panel))


def test_more_dimensions_keep_what_was_typed(manager):
    typed = as_shown(manager, add("rubric")) | {"name_0": "kind", "name_1": "", "more": ""}
    form = manager.post(add("rubric"), typed).context["form"]
    assert (len(form.rows), form["name_0"].value(), form.errors) == (4, "kind", {})


def test_a_trial_call_reports_stores_no_judge_and_is_paid_for(judges, manager, judge_form):
    page = manager.post(add("judge"), judge_form | {"try": ""}).text
    assert "5 out of 10" in page
    assert (len(judges.requests), Judge.objects.count()) == (1, 0)
    assert Spend.objects.get(operator=None).unpriced_tokens > 0


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (error(401, f"Bad key {KEY}"), "Check the key in JUDGE_KEY"),
        (completion("Hm"), "no verdict"),
    ],
)
def test_a_failed_trial_is_advice_only(judges, manager, judge_form, reply, advice):
    judges.respond = lambda request: reply
    manager.post(add("judge"), judge_form)
    action = {"action": "trial", "_selected_action": Judge.objects.get().pk}
    page = manager.post("/admin/evaluations/judge/", action, follow=True).text
    assert advice in page
    assert KEY not in page


@pytest.mark.parametrize("name", ["REJUDGE_SECRET_KEY", "DATABASE_URL", "sk-pasted-key"])
def test_a_judge_cannot_be_given_the_servers_own_secrets(world, manager, judge_form, name):
    refused = manager.post(add("judge"), judge_form | {"api_key_env": name, "try": ""})
    assert (list(errors(refused)), world.server.requests) == (["api_key_env"], [])
    profile = f"/admin/evaluations/judgeprofile/{world.spring.seated[0].pk}/change/"
    assert manager.post(profile, {"api_key_env": name, "timeout": 9}).context["errors"]


def test_a_policy_version_is_published_once_and_the_old_one_stays(manager):
    url = "/admin/certification/policyversion/add/"
    given = as_shown(manager, url)
    assert "Nothing differs" in manager.post(url, given).text
    manager.post(url, given | {"text_2": "Events stay."})
    assert "published meanwhile" in manager.post(url, given | {"text_3": "Mine."}).text
    first, second = PolicyVersion.objects.order_by("number")
    assert second.clauses[1]["text"] == "Events stay." != first.clauses[1]["text"]


def test_tiers_and_budgets_change_with_history(manager):
    gold = Tier.objects.get(name="Gold")
    url = f"/admin/certification/tier/{gold.pk}/change/"
    assert "Another tier" in manager.post(url, {"name": "silver", "threshold": 86}).text
    manager.post(url, {"name": "Gold", "threshold": 86, "floors": ""})
    latest = gold.history.latest()
    assert (latest.threshold, latest.floors, latest.history_user) == (86, {}, manager.user)

    url = "/admin/evaluations/programme/1/change/"
    given = manager.get(url).context["adminform"].form.initial
    assert set(given) == {field.name for field in Programme._meta.fields} - {"id"}
    assert manager.post(url, given | {"review_days": 0}).context["errors"]
    manager.post(url, given | {"monthly_budget": 7})
    assert Programme.history.latest().monthly_budget == 7

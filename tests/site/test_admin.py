from django.apps import apps
from django.contrib import admin
from django.urls import reverse

from certification.staff.groups import is_operators_alone
from evaluations.events.models import Judgment
from evaluations.ledger.models import AppendOnly
from evaluations.work.models import Job
from tests.support.server import error
from tests.support.world import by_worth


def registered_models():
    admin.autodiscover()
    labels = ("evaluations", "replays", "certification")
    return [model for model in admin.site._registry if model._meta.app_label in labels]


def url(model, page, *arguments):
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{page}", args=arguments)


def test_every_table_has_an_admin_unless_it_holds_an_operators_own_text():
    labels = ("evaluations", "replays", "certification")
    ours = {model for label in labels for model in apps.get_app_config(label).get_models()}
    missing = {model for model in ours - {*registered_models()} if not hasattr(model, "history_id")}
    assert {model for model in missing if not is_operators_alone(model)} == set()


def test_every_table_has_working_pages_and_records_are_read_only(world, operator, admin_client):
    original = world.evaluate(9, payer=operator)
    world.certify(original)
    world.replay(original)
    world.submit(5)
    for model in registered_models():
        assert admin_client.get(url(model, "changelist")).status_code == 200, model
        if row := model._default_manager.first():
            assert admin_client.get(url(model, "change", row.pk)).status_code == 200, model
            if issubclass(model, AppendOnly):
                for page in ("change", "delete"):
                    assert admin_client.post(url(model, page, row.pk)).status_code == 403, model


def test_a_paused_run_shows_its_cause_and_no_score_and_can_be_resumed(world, admin_client):
    world.server.respond = lambda r: error(401) if "Question 9" in r.text else by_worth(r)
    job = world.work(world.submit(9))
    assert "had its key rejected" in admin_client.get(url(Job, "changelist")).text
    assert Judgment.objects.exists()
    assert admin_client.get(url(Judgment, "changelist")).context["cl"].result_count == 0

    admin_client.post(url(Job, "changelist"), {"action": "resume", "_selected_action": job.pk})
    assert Job.objects.get().state == "running"

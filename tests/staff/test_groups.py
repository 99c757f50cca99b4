import re

from django.contrib import admin
from django.contrib.auth.models import Group, Permission
from django.db import connection
from django.test.utils import CaptureQueriesContext
from simple_history.admin import SimpleHistoryAdmin

from certification.staff.groups import MANAGER, REVIEWER
from evaluations.agents.models import Agent, Operator
from evaluations.events.models import Event, Judgment, Run, Scorecard
from evaluations.evidence.models import Evidence, Transcript
from tests.site.test_admin import registered_models, url


def held_by(group):
    return set(Permission.objects.filter(group__name=group).values_list("codename", flat=True))


def test_a_reviewer_reads_and_decides_and_a_manager_also_defines(db):
    reviewing, managing = held_by(REVIEWER), held_by(MANAGER)
    assert {"view_flag", "add_decision", "change_buyerrequest"} <= reviewing < managing
    assert {"change_tier", "add_suite", "change_operator"} <= managing - reviewing


def test_neither_group_can_reach_an_account_or_a_team(manager, reviewer):
    apps = Permission.objects.exclude(group=None).values_list("content_type__app_label", flat=True)
    assert set(apps) == {"certification", "evaluations", "replays"}
    for client in (manager, reviewer):
        for page in (f"auth/user/{client.user.pk}/change", "auth/group", "evaluations/member/add"):
            assert client.post(f"/admin/{page}/", {"is_superuser": "on"}).status_code == 403


def test_an_administrator_adds_a_reviewer_in_one_form(admin_client, client):
    password, group = "a long and unusual phrase", Group.objects.get(name=REVIEWER)
    account = {"username": "rhea", "password1": password, "password2": password}
    admin_client.post("/admin/auth/user/add/", account | {"is_staff": "on", "groups": group.pk})
    client.post("/admin/login/", {"username": "rhea", "password": password})
    assert "Reviews to decide" in client.get("/admin/").text
    assert "You may not do that" in client.get("/admin/auth/user/").text


def test_the_front_page_leads_straight_to_each_table_of_one_row(admin_client):
    links = re.findall(r'<li><a href="(/admin/\S+)"', admin_client.get("/admin/").text)
    assert "/admin/evaluations/programme/1/change/" in links
    assert {admin_client.get(link).status_code for link in links if "/change/" in link} == {200}


def test_nobody_can_change_a_row_by_reverting_its_history(manager):
    for model in registered_models():
        if isinstance(admin.site.get_model_admin(model), SimpleHistoryAdmin):
            assert manager.post(url(model, "simple_history", 1, 1)).status_code == 403, model


def test_an_operators_practice_run_is_hidden_even_from_a_superuser(world, admin_client, owned):
    world.evaluate(9, agent=owned, suite=world.add_suite("practice", certifying=False))
    private = [kind.objects.first() for kind in (Event, Run, Judgment, Scorecard, Evidence)]
    private += [Transcript.objects.first(), Event.objects.get().leaf]
    public = world.evaluate(9, agent=owned)
    for row in private:
        assert row not in admin_client.get(url(row, "changelist")).context["cl"].queryset
        assert admin_client.get(url(row, "change", row.pk)).status_code == 302
    assert admin_client.get(url(public, "change", public.pk)).status_code == 200


def test_no_list_takes_more_queries_as_rows_are_added(world, admin_client):
    def grow(name):
        operator = Operator.objects.create(name=name)
        agent = Agent.objects.create(operator=operator, slug=name, name=name)
        suite, panel = world.add_suite(name, 2), world.panel(name)
        original = world.evaluate(9, agent=agent, suite=suite, panel=panel)
        world.certify(original)
        world.replay(original)

    def queries(page):
        with CaptureQueriesContext(connection) as captured:
            assert admin_client.get(page).status_code == 200, page
        return len(captured)

    pages = ["/admin/", *(url(model, "changelist") for model in registered_models())]
    grow("first")
    few = {page: queries(page) for page in pages}
    grow("second")
    grow("third")
    assert {page: queries(page) for page in pages} == few

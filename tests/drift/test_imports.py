import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError
from django.db.models.signals import post_init
from django.template.loader import render_to_string
from django.urls import reverse

from evaluations.agents.models import Agent
from evaluations.errors import Refused
from evaluations.events.models import Event
from evaluations.scoring import definitions
from evaluations.scoring.models import Panel, Suite
from replays.drift.accounts import account_for
from replays.drift.models import Drift, Pair

HEADER = "agent,case,judge,score"


@pytest.fixture
def bring(command, tmp_path):
    def run(text, panel="old", suite="past", scale=(0, 10)):
        path = tmp_path / "scores"
        path.write_text(text)
        return command("import_scores", path, "--suite", suite, "--panel", panel, "--scale", *scale)

    return run


def table(agents=6, shift=0, judge="gpt", cases=10, answer="x"):
    rows = [
        f"a{n},c{case:03},{judge},{3 + n % 6 + shift},{answer}"
        for n in range(agents)
        for case in range(cases)
    ]
    return "\n".join([f"{HEADER},evidence", *rows])


def test_the_same_evidence_under_a_second_panel_is_a_replay_and_feeds_drift(bring, command):
    bring(table())
    assert bring(table(shift=-1), "new")["replays"] == 6  # under the same judge's name
    assert bring(table(shift=-1), "new")["already_imported"] == 6
    report = command("drift", "--suite", "past", "--from", "old", "--to", "new")
    top = report["agents"][0]
    assert (report["mean"], top["agent"], top["before"], top["after"]) == (-10, "a5", 80, 70)
    assert (top["low"], top["expected"], top["high"]) == pytest.approx((70, 70, 70), abs=1e-3)
    assert command("drift", "--suite", "past", "--from", "new", "--to", "old")["mean"] == 10


def test_imported_events_are_never_canonical_certifiable_or_replayable(bring, command, world):
    bring(table(1))
    event = Event.objects.get()
    assert event.standing == "imported"
    for refused in (
        ["score", "a0"],
        ["certify", event.pk],
        ["replay", event.pk, "--panel", "spring", "--reason", "judge_update"],
    ):
        with pytest.raises(CommandError):
            command(*refused)
    with pytest.raises(Refused, match="only from imported scores"):
        world.submit(8, panel=Panel.named("old"))


def test_with_under_five_other_agents_nothing_is_predicted(bring, command):
    bring(table(5))
    bring(table(5, shift=1), "new")
    report = command("drift", "--suite", "past", "--from", "old", "--to", "new")
    assert {row["expected"] for row in report["agents"]} == {None}


@pytest.mark.parametrize(
    ("second", "replays"),
    [({"answer": "y"}, 0), ({"cases": 9}, 1), ({"cases": 3}, 0), ({"answer": ""}, 1)],
)
def test_evidence_is_the_same_when_most_cases_are_shared_and_none_differs(bring, second, replays):
    bring(table(1))
    assert bring(table(1, **second), "new")["replays"] == replays


def test_without_digests_new_scores_from_the_same_panel_are_new_evidence(bring):
    bring(table(1, answer=""))
    assert bring(table(1, shift=1, answer=""))["replays"] == 0
    assert Event.objects.values("evidence").distinct().count() == 2


def test_judges_dimensions_failures_and_claimed_dates_are_kept(bring):
    rows = [
        {"agent": "Maker/Model", "case": case, "judge": judge, "dimension": name, "score": score}
        | {"judged_at": "2024-05-01 09:30:00 UTC"}
        for case, scores in ((1, (4, 8, 6, 10)), (2, (4, None, None, None)))
        for (judge, name), score in zip(["ax", "ay", "bx", "by"], scores, strict=True)
    ]
    assert bring("\n".join(map(json.dumps, rows)))["inconclusive"] == 1
    event = Event.objects.get(agent__name="Maker/Model")
    assert (event.dimensions, event.scored_cases, event.cases) == ({"x": 50, "y": 90}, 1, 2)
    assert (event.imported.judged_at.year, event.recorded_at.year > 2024) == (2024, True)


def test_scores_of_a_loaded_suite_and_panels_give_real_agents_their_estimate(bring, world):
    event = world.evaluate(8, agent="a0")
    for panel, shift in (("spring", 0), ("autumn", -1)):
        tables = [table(shift=shift, judge=f"{panel}-{n}") for n in range(2)]
        bring(tables[0] + "\n" + tables[1].partition("\n")[2], panel, "basics")
    definitions.adopt_panel(world.suite, world.autumn)
    forecast = account_for(event).forecast
    assert (forecast.agents, forecast.expected.value) == (5, 70)
    assert Event.objects.canonical().get() == event
    assert event.agent.versions.count() == 1

    for text, scale, cause in (
        (table(judge="stranger"), (0, 10), "seats spring-0"),
        (table(judge="spring-0", cases=11), (0, 10), "line 12: has cases that basics v1 lacks"),
        (table(judge="spring-0"), (1, 10), "scored from 0 to 10"),
    ):
        with pytest.raises(CommandError, match=cause):
            bring(text, "spring", "basics", scale)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("b,1,j,11,", "outside the scale"),
        ("b,1,j,nan,", "not a plain number"),
        ('b,1,j,"1,000",', "not a plain number"),
        ("a,1,j,6,", "second, different score"),
        ("b,,j,6,", '"case" is missing'),
        ("b,1,j,6,01/02/2024", "is not a time"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_stored(bring, row, cause):
    with pytest.raises(CommandError, match=f"line 3: .*{cause}") as refusal:
        bring(f"{HEADER},judged_at\na,1,j,5,\n{row}\n")
    assert refusal.value.returncode == 2
    assert not any(model.objects.exists() for model in (Agent, Suite, Panel, Event))


def test_a_file_in_which_no_case_has_a_quorum_is_refused(bring):
    with pytest.raises(CommandError, match="scored by 2 of the 3 judges"):
        bring(f"{HEADER}\na,1,x,5\na,2,y,5\na,3,z,5\na,3,x,\n")
    assert not any(model.objects.exists() for model in (Agent, Suite, Panel, Event))


def test_the_same_file_can_be_imported_into_two_suites(bring):
    assert [bring(table(1), suite=name)["events"] for name in ("one", "two")] == [1, 1]


def test_each_suite_can_have_its_own_judges_under_the_same_panel_names(bring, command):
    for suite, shift in (("one", -1), ("two", 2)):
        bring(table(judge=f"{suite}-then"), "old", suite)
        bring(table(judge=f"{suite}-now", shift=shift), "new", suite)
    reports = [command("drift", "--suite", s, "--from=old", "--to=new") for s in ("one", "two")]
    assert [report["mean"] for report in reports] == [-10, 20]
    assert bring(table(judge="one-then"), "old", "one")["already_imported"] == 6
    with pytest.raises(CommandError, match="panel old seats one-then"):
        bring(table(judge="two-then"), "old", "one")


def test_rows_may_differ_in_a_dimensions_capitals_and_in_giving_a_digest(bring):
    bring(f"{HEADER},dimension,evidence\na,1,x,4,Tone,\na,1,y,6,tone,d1\na,1,z,5,TONE,\n")
    event = Event.objects.get()
    assert (event.dimensions, event.imported.answers) == ({"Tone": 50}, {"1": "d1"})


def test_staff_upload_a_spreadsheet(admin_client):
    text = "\ufeffAgent;Case;Judge;Score\r\na;1;j;7,5\r\n"
    data = {"file": SimpleUploadedFile("scores.csv", text.encode()), "low": 0, "high": 10}
    url = reverse("admin:replays_import_add")
    page = admin_client.post(url, data | {"suite": "Past", "panel": "Old"}, follow=True)
    assert "New events: 1" in page.text
    assert Event.objects.get().composite == 75


def test_the_estimate_on_a_page_reads_no_other_agents_rows(bring, django_assert_max_num_queries):
    bring(table(30, cases=2))
    bring(table(30, shift=-1, cases=2), "new")
    event = Event.objects.with_lineage().latest("leaf_id")
    rows = []

    def keep(sender, **signal):
        rows.append(sender)

    post_init.connect(keep)  # only for as long as `keep` lives
    with django_assert_max_num_queries(4) as queries:
        assert "29 other agents" in render_to_string("drift/parts/score.html", {"event": event})
    [pairs] = [query["sql"] for query in queries if "replays_pair" in query["sql"]]
    assert pairs.startswith('SELECT "replays_drift"."id"')  # so each of its rows was counted
    assert rows.count(Drift) + rows.count(Pair) == Drift.objects.count() < Pair.objects.count()


def test_names_that_are_unfit_for_an_address_are_kept_and_stay_apart(bring, client):
    names = ["a/b", "a-b", "a:b", "__a", "<b>", "..", "x" * 100, "Ünï code"]
    bring("\n".join([HEADER, *(f"{name},1,j,5" for name in names)]))
    assert sorted(Agent.objects.values_list("name", flat=True)) == sorted(names)
    for agent in Agent.objects.all():
        agent.full_clean()
        assert client.get(agent.get_absolute_url()).status_code == 200

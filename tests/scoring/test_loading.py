import pytest

from evaluations.errors import BadFile, Refused
from evaluations.ledger.models import Blob
from evaluations.scoring.forms import RubricForm
from evaluations.scoring.loading import load_programme
from evaluations.scoring.models import Judge, Panel, Rubric, Suite

PROGRAMME = """\
rubrics:
  - name: quality
    dimensions:
      - {name: accuracy, weight: 2}
suites:
  - {name: basics, rubric: quality, cases: cases.csv}
judges:
  - name: one
    model: openai/one
    api_key_env: KEY_ONE
    temperature: 0.3
  - {name: two, model: openai/two}
panels:
  - {name: pair, judges: [one, two]}
"""


@pytest.fixture
def load(db, tmp_path):
    def load(text=PROGRAMME, cases="id,input\n1,a\n2,b\n"):
        (tmp_path / "cases.csv").write_text(cases)
        (tmp_path / "p.yaml").write_text(text)
        return [row.name for row in load_programme(tmp_path / "p.yaml") if row.changed]

    return load


def test_only_what_changed_makes_a_new_version(load):
    assert load() == ["quality", "basics", "one", "two", "pair"]
    assert load(PROGRAMME.replace("[one, two]", "[two, one]"), "id;input\n2;b\n1;a\n") == []
    assert load(PROGRAMME.replace("0.3", "0.4")) == ["one", "pair"]
    assert load(PROGRAMME.replace("0.3", "0.4").replace("t: 2", "t: 3")) == ["quality", "basics"]


def test_keys_limits_and_names_are_in_no_hash(load):
    load()
    digest = Panel.named("pair").digest
    assert load(PROGRAMME.replace("KEY_ONE", "OTHER_KEY\n    concurrency: 2")) == []
    profile = Judge.named("one").profile
    assert (profile.api_key_env, profile.lane.concurrency) == ("OTHER_KEY", 2)
    load(PROGRAMME.replace("name: two", "name: deux").replace("two]", "deux]"))
    assert Panel.named("pair").digest == digest


def test_going_back_to_old_cases_returns_to_their_version(load):
    load()
    load(cases="id,input\n1,changed\n")
    load()
    assert Suite.named("basics").adoption().version.number == 1


def test_an_endpoint_set_by_the_environment_becomes_part_of_the_judge(load, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1/")
    load()
    assert Judge.named("two").spec.endpoint == {"api_base": "http://127.0.0.1:1/v1"}


def test_a_practice_suite_cannot_be_made_public(load):
    load(PROGRAMME.replace("cases.csv", "cases.csv, certifying: false"))
    with pytest.raises(BadFile, match="cannot change whether it certifies"):
        load()


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("temperature", "temprature", 'line 11: "temprature" is not .* Is it "temperature"'),
        ("weight: 2", "weight: -1", 'line 4: "weight": .*greater than 0'),
        ("weight: 2", "weight: .nan", 'line 4: "weight"'),
        ("weight: 2", "check: magic", 'line 4: "check": there is no check "magic"'),
        ("    dimensions", "    scale: [5, 1]\n    dimensions", "line 2: .*from low to high"),
        ("    dimensions", "    scale: 1-5\n    dimensions", r"line 3: .*as in \[1, 5\]"),
        ("weight: 2", "description: Right, and short", 'line 4: "and short" .* Put quotes'),
        ("[one, two]", "one", 'line 14: "judges" must be a list'),
        ("rubric: quality", "rubric: other", "line 6: There is no rubric 'other'"),
        ("cases.csv", "absent.csv", "line 6: there is no file .*absent.csv"),
        ("    model: openai/one\n", "", 'line 8: "model" is missing'),
        ("openai/one", "unheard-of", "line 9: .*name the provider too"),
        ("KEY_ONE", "sk-live-123", "line 10: .*never the key.$"),
        ("api_key_env: KEY_ONE", "api_base: http://u:p@host/v1", "line 10: .*no password"),
        ("[one, two]", "[one, three]", "line 14: There is no judge 'three'"),
        ("[one, two]", "[one, one]", "line 14: .*one instrument twice"),
        ("two]}", "two], quorum: 1}", "line 14: .*quorum from 2 to 2"),
        ("name: two", "name: one", "line 12: .*names a judge twice"),
        ("panels:", "judges:", 'line 13: .*"judges" is given twice'),
        ("    temperature", "\ttemperature", "line 11: is not valid YAML"),
        (PROGRAMME, "", "line 1: must list rubrics"),
        (PROGRAMME, "rubrics:\npanels:\n", "line 1: must list rubrics"),
    ],
    ids=lambda text: text[:30],
)
def test_a_broken_programme_names_its_line_and_stores_nothing(load, old, new, complaint):
    with pytest.raises(BadFile, match=f"p.yaml, {complaint}") as refusal:
        load(PROGRAMME.replace(old, new))
    assert "sk-live" not in str(refusal.value)
    assert not any(model.objects.exists() for model in (Rubric, Suite, Judge, Blob))


def test_a_date_needs_no_quotes_where_text_is_meant(load):
    load(
        PROGRAMME.replace("openai/two", "azure/2, api_version: 2024-10-21, retires_on: 2030-01-02")
    )
    judge = Judge.named("two")
    assert judge.spec.endpoint["api_version"] == "2024-10-21"
    assert judge.profile.retires_on.isoformat() == "2030-01-02"


def test_a_name_that_looks_like_a_number_keeps_its_spelling(load):
    assert load(PROGRAMME.replace("name: pair", "name: 2026.10"))[-1] == "2026.10"


@pytest.mark.parametrize("value", ["!!bool x", "!!timestamp x", "!!int ''"])
def test_a_value_that_does_not_fit_its_tag_is_refused_with_its_line(load, value):
    with pytest.raises(BadFile, match="line 11"):
        load(PROGRAMME.replace("0.3", value))


def test_a_dimension_has_room_for_a_guide_to_each_score(load):
    assert "quality" in load(PROGRAMME.replace("weight: 2", f"description: {'word ' * 2000}"))


def test_an_earlier_version_is_named_by_its_number(load):
    load()
    load(PROGRAMME.replace("0.3", "0.4"))
    assert [Panel.named(name).version for name in ("pair", "Pair@1", "pair@v2")] == [2, 1, 2]
    with pytest.raises(Refused, match="no panel 'pair@3'"):
        Panel.named("pair@3")


def test_a_rubric_edited_in_admin_keeps_its_rules(load):
    load(PROGRAMME.replace("    dimensions", "    rules: {forbidden_tools: [rm]}\n    dimensions"))
    form = RubricForm(Rubric.named("quality"), {"low": 1, "high": 5, "name_0": "accuracy"})
    assert form.is_valid()
    rubric, _ = form.save(None)
    assert (rubric.version, rubric.spec.rules["forbidden_tools"]) == (2, ["rm"])

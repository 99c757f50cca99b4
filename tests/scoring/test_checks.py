import pytest

from evaluations.evidence.cases import Case
from evaluations.evidence.trajectory import Kind, Step, Trajectory
from evaluations.scoring.checks import CHECKS, NotApplicable, pinned


def run(name, answer="", calls=(), **case):
    trajectory = Trajectory((*calls, Step(Kind.ASSISTANT, answer)))
    return CHECKS[pinned(name)](Case("c", "?", **case), trajectory)


@pytest.mark.parametrize(
    ("name", "reference", "answer", "share"),
    [
        ("exact_match", "Paris", " paris. ", 1),
        ("exact_match", "-4", "4", 0),
        ("contains_reference", "4", "It is 4.", 1),
        ("contains_reference", "4", "42, -4, 4.5 or 0.4", 0),
        ("contains_reference", "東京", "答えは東京です。", 1),
        ("contains_reference", "42", "答案是42个", 1),
        ("contains_reference", "Paris.", "Paris is the capital", 1),
        ("phrase_recall", "Paris", "It is Paris", 1),
        ("phrase_f1", "a b", "", 0),
        ("word_recall", "किताब", "कुतुब", 0),
        ("contains_reference", "कम", "कमी", 0),
        ("contains_reference", "कम", "यह कम।", 1),
        ("word_f1", "東京", "東京です", 0.666667),
        ("word_recall", "red green", "green and blue", 0.5),
        ("word_f1", "red green", "green and blue", 0.4),
        ("phrase_recall", "a b c", "a b d", 0.5),
        ("phrase_f1", "a b", "a b c d", 0.5),
        ("character_recall", "cats", "cat", 0.5),
        ("final_number", "1200.5", "First 3, so 1,200.50.", 1),
        ("final_number", "-4", "From 3-4", 0),
        ("valid_json", "", '{"a": [1]}', 1),
        ("final_number", "-4", "答案是-4", 1),
        ("valid_json", "", "NaN", 0),
    ],
)
def test_checks_on_the_answer(name, reference, answer, share):
    assert run(name, answer, reference=reference).share == share


@pytest.mark.parametrize("name", ["exact_match", "word_f1", "final_number", "expected_calls"])
def test_with_nothing_to_go_on_a_check_does_not_apply(name):
    assert isinstance(run(name, "Anything"), NotApplicable)


def test_each_expected_call_needs_a_successful_call_of_its_own():
    calls = [
        Step(Kind.TOOL_CALL, name="book", arguments={"seat": 1, "meal": True}),
        Step(Kind.TOOL_CALL, name="book", arguments={"seat": 2}),
        Step(Kind.TOOL_CALL, name="pay", arguments={}, is_error=True),
    ]
    book, seat = {"name": "book"}, {"name": "book", "arguments": {"seat": 1}}
    result = run("expected_calls", calls=calls, expected_calls=(book, seat, book, {"name": "pay"}))
    assert result.share == 0.5
    assert "pay" in result.findings[-1]
    assert run("expected_calls", calls=calls, expected_calls=()).share == 0


def test_a_call_that_is_the_users_to_make_counts_when_the_user_makes_it():
    expected = ({"name": "reboot", "actor": "user"},)
    for actor, share in (("user", 1), ("", 0)):
        calls = [Step(Kind.TOOL_CALL, name="reboot", arguments={}, actor=actor)]
        assert run("expected_calls", calls=calls, expected_calls=expected).share == share


def test_a_call_that_fits_two_expectations_goes_to_the_one_that_needs_it():
    calls = [
        Step(Kind.TOOL_CALL, name="f", arguments=given) for given in ({"a": 1, "b": 2}, {"a": 1})
    ]
    expected = tuple({"name": "f", "arguments": wanted} for wanted in ({"a": 1}, {"b": 2}))
    assert run("expected_calls", calls=calls, expected_calls=expected).share == 1

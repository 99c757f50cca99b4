from hypothesis import given
from hypothesis import strategies as st

from evaluations.errors import Place
from evaluations.evidence.trajectory import Kind, Recording, Step, Trajectory
from replays.datasets.diff import align, first_divergence


def recording(*steps):
    return Recording("case", Trajectory(steps), Place("test"))


def call(name, **arguments):
    return Step(Kind.TOOL_CALL, name=name, arguments=arguments, result="ok")


def said(text, kind=Kind.ASSISTANT):
    return Step(kind, text)


def places(rows):
    return [tuple(side and side[0] for side in (row.before, row.after)) for row in rows]


def test_the_first_divergence_is_a_call_and_not_a_new_prompt_or_wording():
    before = recording(
        said("Old", Kind.SYSTEM), said("Hello"), call("pay", amount=40), said("Done")
    )
    after = recording(
        said("New", Kind.SYSTEM), said("Hi"), call("pay", amount=32), call("log"), said("Paid")
    )
    rows = align(before, after)

    assert places(rows) == [(0, 0), (1, 1), (2, 2), (None, 3), (3, 4)]
    assert first_divergence(rows) == 2


def test_with_the_same_calls_it_is_the_first_reply_that_differs():
    rows = align(recording(call("a"), said("Yes")), recording(call("a"), said("No")))
    assert first_divergence(rows) == 1


def test_thinking_and_the_order_of_arguments_make_no_divergence():
    before = recording(said("Hmm", Kind.REASONING), call("a", x=1, y=2))
    assert first_divergence(align(before, recording(call("a", y=2, x=1)))) is None


RUNS = st.lists(st.sampled_from([call("a"), call("a", x=1), call("b"), said("c")]), max_size=12)


@given(RUNS, RUNS)
def test_every_step_is_shown_once_and_in_order(one, other):
    rows = align(recording(*one), recording(*other))

    assert [row.before[1] for row in rows if row.before] == one
    assert [row.after[1] for row in rows if row.after] == other
    assert (first_divergence(rows) is None) == (one == other)

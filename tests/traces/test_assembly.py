import random
from datetime import timedelta

import pytest
from django.utils import timezone

from evaluations.traces import gathering, retention, sealing
from evaluations.traces.configuring import configure, save_rules
from evaluations.traces.models import Assembly, Feedback, Parcel, Trace, TraceFinding
from tests.support.threads import together
from tests.traces.support import KINDS, chat, message, run, seal, span, tool, trace_id

TALK = {"gen_ai.conversation.id": "talk"}


@pytest.mark.parametrize("seed", range(8))
def test_repeated_shuffled_split_and_late_batches_give_the_same_trajectory(sender, agent, seed):
    def conversation(first):
        tag = {"gen_ai.conversation.id": f"talk {first}"}
        return run(first, root=tag) + run(first + 1, question="And order B2?", root=tag)

    sender.send(conversation(1))
    dice, spans = random.Random(seed), conversation(3) * 2
    dice.shuffle(spans)
    while spans:
        size = dice.randint(1, 4)
        sender.send(spans[:size])
        spans = spans[size:]
        if dice.random() < 0.5:
            seal()
    unsealed = sender.read(4)["steps"]
    seal()

    orderly, jumbled = agent.traces.order_by("started_at")
    assert [step.kind for step in orderly.recording.trajectory.steps] == KINDS * 2
    assert jumbled.recording.trajectory == orderly.recording.trajectory
    assert (jumbled.span_count, jumbled.turn_count, jumbled.is_complete) == (8, 2, True)
    assert unsealed == sender.read(1)["steps"]


def test_a_trace_is_sealed_soon_after_its_root_and_later_without_one(sender, agent):
    sender.send(run(1) + run(2)[:-1])
    sealed = []
    for after in (-timedelta(seconds=30), sealing.IDLE_AFTER_ROOT, sealing.IDLE_WITHOUT_ROOT):
        seal(after)
        sealed.append(agent.traces.count())
    assert sealed == [0, 1, 2]


def test_a_late_span_makes_a_new_revision_and_a_repeat_does_not(sender, agent):
    sender.send(run())
    seal()
    sender.send(run())
    sender.send(run()[:2])
    seal()
    assert (sender.read()["revision"], Parcel.objects.count()) == (1, 2)

    sender.send([span(1, 9, tool("notify", {}, "sent", "late"))])
    assert (sender.read()["span_count"], sender.read()["sealed"]) == (5, False)
    seal(sealing.IDLE_AFTER_ROOT)
    assert sender.read()["revision"] == 2
    assert "notify" in [call.name for call in agent.traces.get().recording.trajectory.tool_calls]


def test_of_two_copies_of_a_span_the_finished_one_is_kept_in_either_order(sender):
    for trace, order in ((1, 1), (2, -1)):
        copies = [span(trace, 1, tool("slow", {}, text), end=len(text)) for text in ("…", "done")]
        for copy in copies[::order]:
            sender.send([copy])
        assert sender.read(trace)["steps"][0]["result"] == "done"


def test_turns_that_answer_different_cases_stay_apart(sender, agent):
    for trace, case in enumerate(["a", "", "b"], 1):
        sender.send(run(trace, root=TALK | {"rejudge.case_id": case}))
    seal()
    assert dict(agent.traces.values_list("case", "turn_count")) == {"a": 2, "b": 1}


def test_an_endless_conversation_carries_on_in_a_new_trace(sender, agent, monkeypatch):
    monkeypatch.setattr(gathering, "MAX_TURNS", 2)
    for trace in range(1, 6):
        sender.send(run(trace, root=TALK))
        if trace != 2:
            seal()
    assert [trace.turn_count for trace in agent.traces.order_by("pk")] == [2, 2, 1]


def test_a_trace_too_large_to_read_keeps_its_spans_and_says_so(sender, monkeypatch):
    monkeypatch.setattr(gathering, "MAX_READ_SPANS", 4)
    sender.send(run())
    sender.send([span(1, 9, tool("notify", {}, "sent", "late"))])
    trace = sender.read()
    assert (trace["span_count"], len(trace["steps"])) == (5, 3)
    assert "first 4 spans" in trace["gaps"][0]


@pytest.mark.parametrize(
    ("fault", "setting"),
    [
        ({"attributes": []}, "CAPTURE_MESSAGE_CONTENT"),
        ({"droppedAttributesCount": 40}, "ATTRIBUTE_COUNT_LIMIT"),
    ],
)
def test_a_trace_that_lacks_content_is_incomplete_and_names_the_setting(
    sender, agent, member, fault, setting
):
    call = span(1, 1, chat([message("user", content="Hi")], message("assistant", content="Hello")))
    kept = call["attributes"][:1] if "attributes" in fault else call["attributes"]
    sender.send([call | fault | {"attributes": kept}, run()[-1]])
    seal()
    assert not agent.traces.get().is_complete
    assert setting in member.get(agent.traces.get().get_absolute_url()).text


@pytest.mark.parametrize("part", ["gathering.read_trace", "checking.score_recording"])
def test_a_trace_that_trips_the_reader_or_a_check_is_never_a_pass_and_blocks_nothing(
    sender, agent, monkeypatch, part
):
    monkeypatch.setattr(f"evaluations.traces.{part}", lambda *arguments: 1 / 0)
    sender.send(run())
    seal()
    assert set(agent.traces.get().layers.values()) == {None}
    assert not Parcel.objects.waiting().exists()


def test_capture_gets_each_trace_that_has_arrived_without_waiting(sender, agent, rival):
    sender.send(run(1, root=TALK) + run(2, root=TALK, answer="No.")[:-1])
    ids = [trace_id(number) for number in (1, 2, 3)]
    found = gathering.recordings_for(agent, ids)
    assert {key: one.trajectory.answer for key, one in found.items()} == {
        ids[0]: "It has shipped.",
        ids[1]: "No.",
    }
    assert gathering.recordings_for(rival, ids) == {}


@pytest.mark.django_db(transaction=True)
def test_senders_and_sealers_that_race_leave_each_trace_once_and_whole(sender, agent):
    batches = [[run(trace, root=TALK)[part] for trace in range(1, 6)] for part in range(4)]

    def work(number):
        for batch in random.Random(number).sample(batches, 4):
            sender.send(batch[:: 1 if number % 2 else -1])
            seal()

    together(work, 4)
    seal()
    trace = agent.traces.get()
    assert (trace.turn_count, trace.span_count, Parcel.objects.count()) == (5, 20, 20)


def test_feedback_counts_whether_it_comes_before_or_after_the_spans(sender, agent):
    def tell(trace, **given):
        return sender.call(f"traces/{trace_id(trace)}/feedback", given).status_code

    assert tell(1, outcome=False, comment="Key sk-" + "a" * 30) == 204
    sender.send(run(1, root=TALK) + run(2, root=TALK))
    seal()
    assert tell(2, rating=0.25) == 204
    sender.send([span(1, 9, tool("notify", {}, "sent", "late"))])
    seal()

    trace = agent.traces.failing().get()
    assert (trace.revision, trace.recording.outcome, trace.rating) == (2, 0, 0.25)
    assert "sk-" not in Feedback.objects.first().comment
    assert [tell(1), tell(1, rating=5), tell(1, outcome="nan"), tell(1, comment="\0")] == [400] * 4


def test_retention_empties_every_table_and_keeps_what_is_newer(sender, agent, time_machine):
    configure(agent, retention_days=7)
    save_rules(agent, "forbidden_tools: [get_order]")
    sender.send(run(1))
    sender.call(f"traces/{trace_id(1)}/feedback", {"rating": 1})
    seal()
    sender.send(run(2))
    time_machine.move_to(timezone.now() + timedelta(days=6))
    sender.send(run(3))
    sealing.seal(agent, [trace_id(3)])

    retention.expire(timezone.now() + timedelta(days=2))
    assert [sender.get(trace).status_code for trace in (1, 2, 3)] == [404, 404, 200]
    retention.expire(timezone.now() + timedelta(days=8))
    assert not any(t.objects.exists() for t in (Trace, Assembly, Parcel, TraceFinding, Feedback))

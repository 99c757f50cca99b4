import copy
import json
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluations.evidence.readers import conventions
from evaluations.evidence.readers.spans import conversations
from evaluations.evidence.trajectory import Kind, Recording, Step, Tool
from evaluations.ledger import canonical
from tests.evidence import spans as sent
from tests.evidence.spans import (
    HELLO,
    answered,
    calling,
    chat,
    long_run,
    outline,
    read,
    results,
    said,
    span,
    tool,
)

every_dialect = pytest.mark.parametrize("dialect", sent.DIALECTS)


@every_dialect
def test_every_convention_gives_the_same_conversation(dialect):
    recording = read(dialect())
    assert recording.trajectory.steps == sent.STEPS
    assert (recording.gaps, recording.case, recording.has_case_id) == ((), sent.TRACE, False)
    assert Recording.from_document(json.loads(json.dumps(recording.document()))) == recording


@every_dialect
@settings(max_examples=10, derandomize=True, deadline=None)
@given(random=st.randoms(use_true_random=True))
def test_the_order_and_repetition_of_spans_change_nothing(dialect, random):
    spans = dialect()
    untouched = copy.deepcopy(spans)
    jumbled = [*spans, *random.choices(untouched, k=3)]
    random.shuffle(jumbled)
    assert read(jumbled).document() == read(spans).document()
    assert spans == untouched


def test_the_finished_version_of_a_span_counts_whichever_came_first():
    finished = chat(1, HELLO, said("assistant", "Hi"))
    started = copy.deepcopy(finished)
    started.end_ns, started.attributes = 0, {"gen_ai.operation.name": "chat"}
    assert read([started, finished]) == read([finished, started]) == read([finished])


@pytest.mark.parametrize("key", ["same", "", None])
@pytest.mark.parametrize("window", [100, 2])
@pytest.mark.parametrize("has_tool_spans", [True, False])
def test_a_loop_keeps_every_call_and_its_own_result(key, window, has_tool_spans):
    past, spans = [], []
    for n in range(4):
        call_id = f"call-{n}" if key is None else key
        reply = calling((call_id, "poll", {}))
        spans.append(chat(10 * n, HELLO + past[-window:], reply))
        spans += [tool(10 * n + 5, "poll", {}, f"try {n}", call_id)] * has_tool_spans
        past += [reply, answered(call_id, f"try {n}")]
    spans.append(chat(50, HELLO + past[-window:], said("assistant", "Gave up")))
    assert results(spans) == [({}, f"try {n}", False) for n in range(4)]
    assert len(outline(spans)) == 6


@pytest.mark.parametrize("window", [100, 2, 0])
def test_a_conversation_id_joins_turns_even_where_they_repeat_words(window):
    past, spans = [], []
    for n in range(3):
        asked = [*(past[-window:] if window else []), said("user", "Go on")]
        tags = {"gen_ai.conversation.id": "c"} | ({"rejudge.case_id": 7} if n == 1 else {})
        spans.append(chat(10 * n, asked, said("assistant", "Done"), tags, trace=f"{9 - n:032x}"))
        past += [said("user", "Go on"), said("assistant", "Done")]
    joined, apart = conversations([chat(99, HELLO, said("assistant", "Hi")), *spans])
    assert outline(joined) == [("user", "", "Go on"), ("assistant", "", "Done")] * 3
    assert (read(joined).case, read(joined).has_case_id, len(apart)) == ("7", True, 1)


def test_a_call_whose_model_span_was_lost_is_still_one_step_when_a_later_turn_repeats_it():
    past = [calling(("1", "add", {})), answered("1", "4"), *HELLO]
    spans = [tool(1, "add", {}, "4", "1"), chat(5, past, said("assistant", "Hi"), trace="cd" * 16)]
    assert outline(spans) == [
        ("tool_call", "", "add"),
        ("user", "", "Hello"),
        ("assistant", "", "Hi"),
    ]


def test_one_conversation_id_does_not_join_two_cases():
    tags = [{"gen_ai.conversation.id": "c", "rejudge.case_id": case} for case in "ab"]
    spans = [
        chat(n, HELLO, said("assistant", "Hi"), t, trace=f"{n:032x}") for n, t in enumerate(tags)
    ]
    assert [read(group).case for group in conversations(spans)] == ["a", "b"]


def test_a_sub_agent_inside_a_tool_is_named_and_is_not_taken_for_the_user():
    ask, look = calling(("1", "ask", {"q": "Why?"})), calling(("2", "look", {}))
    delegated = tool(3, "ask", {"q": "Why?"}, "Because", "1", end=9)
    agent = span(
        4,
        9,
        {"gen_ai.operation.name": "invoke_agent"},
        name="invoke_agent expert",
        parent=delegated,
    )
    task = [said("user", "Why?")]
    spans = [
        chat(1, HELLO, ask),
        delegated,
        agent,
        chat(5, task, look, parent=agent),
        chat(7, [*task, look, answered("2", "Facts")], said("assistant", "Because"), parent=agent),
        chat(10, [*HELLO, ask, answered("1", "Because")], said("assistant", "So.")),
    ]
    assert outline(spans) == [
        ("user", "", "Hello"),
        ("tool_call", "", "ask"),
        ("system", "expert", "Why?"),
        ("tool_call", "expert", "look"),
        ("model_call", "expert", "Because"),
        ("assistant", "", "So."),
    ]


def test_after_a_hand_off_the_new_agent_speaks_to_the_user():
    transfer = calling(("1", "transfer", {}))
    asked = [said("system", "Refund."), *HELLO, transfer, answered("1", "ok")]
    spans = [
        chat(1, [said("system", "Route."), *HELLO], transfer, {"gen_ai.agent.name": "triage"}),
        chat(5, asked, said("assistant", "Refunded"), {"gen_ai.agent.name": "refunds"}),
    ]
    assert outline(spans)[2:] == [
        ("tool_call", "", "transfer"),
        ("system", "refunds", "Refund."),
        ("assistant", "refunds", "Refunded"),
    ]


def test_a_guardrail_before_and_a_title_after_are_not_the_answer():
    root = span(0, 9, {"input.value": "Hello", "output.value": "Hi"})
    spans = [
        root,
        chat(1, [said("system", "Is it safe?"), *HELLO], said("assistant", "safe"), parent=root),
        chat(3, [said("system", "Greet."), *HELLO], said("assistant", "Hi"), parent=root),
        chat(5, [said("user", "Title for: Hi")], said("assistant", "Greeting"), parent=root),
    ]
    spoken = [step for step in outline(spans) if step[0] != "system"]
    assert spoken == [
        ("user", "", "Hello"),
        ("model_call", "sub-agent", "safe"),
        ("assistant", "", "Hi"),
        ("model_call", "sub-agent", "Greeting"),
    ]


@pytest.mark.parametrize("name", ["OpenAI._prepare_chat", "handoff to b", "execute_tool (merged)"])
def test_spans_that_frameworks_wrongly_mark_as_calls_make_no_step(name):
    root = span(0, 11, {"output.value": "StopEvent(result=None)"})
    marked = {"openinference.span.kind": "LLM" if "." in name else "TOOL", "output.value": "[]"}
    spans = [root, span(1, 2, marked, name=name, parent=root), chat(*sent.OPENAI[0], parent=root)]
    assert [kind for kind, _, _ in outline(spans)] == ["system", "user", "tool_call", "tool_call"]


def test_a_failed_model_call_and_its_retry_ask_once():
    failed = span(1, 2, {"gen_ai.input.messages": json.dumps(HELLO)}, error="429")
    recording = read([failed, chat(3, HELLO, said("assistant", "Hi"))])
    assert ([step.text for step in recording.trajectory.steps], recording.gaps) == (
        ["Hello", "Hi"],
        (),
    )


def test_a_tool_keeps_its_error_and_the_arguments_that_the_model_wrote():
    broken = calling(("1", "pay", {}))
    broken["tool_calls"][0]["function"]["arguments"] = '{"sum": '
    failed = tool(3, "pay", None, None, "1", error="Bad JSON")
    assert results([chat(1, HELLO, broken), failed]) == [('{"sum": ', "Bad JSON", True)]
    retold = chat(5, [*HELLO, broken, answered("1", "Try again")], said("assistant", "Sorry"))
    assert results([chat(1, HELLO, broken), failed, retold]) == [('{"sum": ', "Try again", True)]


def test_parallel_calls_without_ids_find_their_results_by_their_arguments():
    reply = calling(("", "add", {"n": 1}), ("", "add", {"n": 2}))
    spans = [
        chat(1, HELLO, reply),
        tool(3, "add", {"n": 2}, "two"),
        tool(4, "add", {"n": 1}, "one"),
    ]
    assert results(spans) == [({"n": 1}, "one", False), ({"n": 2}, "two", False)]


def test_a_retrieval_has_its_query_and_documents():
    attributes = {
        "openinference.span.kind": "RETRIEVER",
        "input.value": "fjords",
        "retrieval.documents.0.document.id": "d1",
        "retrieval.documents.0.document.content": "Deep.",
    }
    [step] = read([span(1, 2, attributes)]).trajectory.steps
    assert step == Step(Kind.RETRIEVAL, "fjords", documents=[{"id": "d1", "text": "Deep."}])


def test_the_harness_the_outcome_and_unknown_attributes_are_kept():
    definition = {"name": "add", "parameters": {"type": "OBJECT"}}
    extra = {
        "gen_ai.request.model": "m",
        "gen_ai.request.temperature": 0.5,
        "gen_ai.tool.definitions": json.dumps([{"function_declarations": [definition]}]),
        "rejudge.outcome": False,
        "shop.region": "eu",
    }
    recording = read(
        [chat(1, HELLO, said("assistant", "Hi"), extra, resource={"service.version": "2"})]
    )
    harness = recording.harness
    assert (harness.model, harness.parameters, harness.release) == ("m", {"temperature": 0.5}, "2")
    assert (harness.tools, recording.outcome) == ((Tool("add", parameters={"type": "object"}),), 0)
    assert recording.annex["spans"][0]["attributes"]["shop.region"] == "eu"
    assert "Hello" not in json.dumps(recording.annex)


def test_an_image_leaves_a_labelled_placeholder():
    asked = [
        said("user", [{"type": "text", "text": "See"}, {"type": "image_url", "image_url": {}}])
    ]
    recording = read([chat(1, asked, said("assistant", "A cat"))])
    assert recording.trajectory.steps[0].text == "See\n[image_url: not text, left out]"
    assert (recording.omitted, recording.gaps) == (("image_url",), ())


@pytest.mark.parametrize(
    ("odd", "setting"),
    [
        (span(1, 2, {"gen_ai.operation.name": "chat"}), "CAPTURE_MESSAGE_CONTENT"),
        (span(1, 2, {"gen_ai.input.messages": json.dumps(HELLO)}), "CAPTURE_MESSAGE_CONTENT"),
        (chat(1, [{"role": "user"}], {"role": "assistant"}), "CAPTURE_MESSAGE_CONTENT"),
        (tool(1, "pay", None, None), "CAPTURE_MESSAGE_CONTENT"),
        (span(1, 2, {"http.method": "GET"}), "Instrument the agent"),
        (chat(1, [said("user", "__REDACTED__")], said("assistant", "Hi")), "OPENINFERENCE_HIDE"),
        (span(1, 2, {"openinference.span.kind": "LLM", "input.value": "__REDACTED__"}), "_HIDE_"),
        (chat(1, HELLO, said("assistant", "Hi"), dropped_attributes=3), "ATTRIBUTE_COUNT_LIMIT"),
        (
            span(1, 2, {"openinference.span.kind": "LLM", "gen_ai.prompt.9.content": "Hi"}),
            "COUNT_LIMIT",
        ),
        (span(1, 2, {"llm.token_count.total": 9}, dropped_attributes=40), "COUNT_LIMIT"),
        (span(1, 2, {"gen_ai.input.messages": '[{"role": "user", "par'}), "VALUE_LENGTH_LIMIT"),
    ],
)
def test_missing_content_is_a_gap_that_names_the_setting(odd, setting):
    [gap] = read([odd]).gaps
    assert setting in gap


def test_a_tool_span_without_content_is_no_gap_where_the_messages_have_it():
    spans = [chat(*exchange) for exchange in sent.OPENAI] + [tool(4, "weather", None, None, "c1")]
    assert (read(spans).trajectory.steps, read(spans).gaps) == (sent.STEPS, ())


def test_loops_of_parents_and_very_deep_trees_are_read():
    spans = [span(0, 1, {})]
    for n in range(3000):
        spans.append(span(n, 9999, {}, parent=spans[-1]))
    spans[0].parent_id = spans[-1].span_id
    spans.append(chat(5000, HELLO, said("assistant", "Hi"), parent=spans[-1]))
    assert read(spans).trajectory.answer == "Hi"


def test_work_grows_no_faster_than_the_trace():
    def function_calls(spans):
        counted = []
        sys.setprofile(lambda *event: counted.append(None))
        try:
            steps = read(spans).trajectory.steps
        finally:
            sys.setprofile(None)
        assert len(steps) == len(spans) / 2 + 1
        return len(counted)

    assert function_calls(long_run(300)) < 10.5 * function_calls(long_run(30))


WORDS = st.sampled_from(
    """role type content parts text messages message tool_calls function name id arguments kwargs
    args lc data choices generations output input user assistant tool system tool_call tool_use
    tool_result tool_call_response function_call function_call_output web_search_call reasoning
    thinking summary toolUse toolResult json value error tools parameters properties image chat
    execute_tool RETRIEVER AGENT documents instructions config Observation: __REDACTED__""".split()  # noqa: SIM905
)
VALUES = st.recursive(
    WORDS | st.sampled_from([None, True, 0, 1.5, "", "\x00\ud800", "[{", "{'a': {1}}", 2**70]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(WORDS, inner, max_size=4)
        | inner.map(json.dumps)
    ),
    max_leaves=12,
)
KEYS = st.sampled_from(
    [
        *conventions.MESSAGES_IN,
        *conventions.MESSAGES_OUT,
        *conventions.INPUTS[:2],
        *conventions.OUTPUTS[:2],
        *conventions.ARGUMENTS[:1],
        *conventions.RESULTS[:1],
        *conventions.DEFINITIONS[:1],
        *("gen_ai.operation.name", "gen_ai.system_instructions", "metadata", "rejudge.outcome"),
        *("gen_ai.prompt.0", "gen_ai.prompt.0.content", "llm.tools.0", "tool.parameters", "events"),
    ]
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.sampled_from(sent.DIALECTS), st.lists(st.tuples(st.integers(0), KEYS, VALUES), max_size=6)
)
def test_odd_content_never_raises_and_can_be_stored(dialect, changes):
    spans = dialect()
    for at, key, value in changes:
        spans[at % len(spans)].attributes[key] = value
    assert canonical.decode(canonical.encode(read(spans).document()))["case"] == sent.TRACE

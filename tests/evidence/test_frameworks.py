"""Quirks of real frameworks' spans, each cut down to the least that shows it."""

import json

import pytest

from tests.evidence.spans import (
    HELLO,
    answered,
    calling,
    chat,
    outline,
    read,
    results,
    said,
    span,
    tool,
)

AGENT = {"gen_ai.operation.name": "invoke_agent"}


def test_gemini_ids_that_only_count_places_do_not_pair_a_call_with_its_neighbours_result():
    gemini = {"gen_ai.operation.name": "generate_content"}
    reply = calling(("add_1", "add", {"n": 1}), ("add_2", "add", {"n": 2})) | {"content": "Wait."}
    shown = [*HELLO, reply, answered("add_0", "one"), answered("add_1", "two")]
    spans = [chat(1, HELLO, reply, gemini), chat(5, shown, said("assistant", "Done"), gemini)]
    assert results(spans) == [({"n": 1}, "one", False), ({"n": 2}, "two", False)]


def test_an_agent_that_runs_inside_the_call_that_handed_over_does_not_hide_that_call():
    triage = span(0, 9, {}, name="agent_run [triage]")
    handing = chat(1, [said("system", "Route."), *HELLO], calling(("1", "go", {})), parent=triage)
    desk = span(3, 9, {}, name="agent_run [desk]", parent=handing)
    briefed = [said("system", "Help."), said("user", "For context: it called go")]
    spans = [triage, handing, desk, chat(4, briefed, said("assistant", "Hi"), parent=desk)]
    assert [step for step in outline(spans) if step[0] != "system"] == [
        ("user", "", "Hello"),
        ("tool_call", "", "go"),
        ("assistant", "desk", "Hi"),
    ]


def test_a_structured_answer_is_the_answer_and_earlier_words_are_not():
    reply = calling(("1", "final_result", {"n": 4})) | {"content": "Let me see."}
    whole = {"pydantic_ai.all_messages": json.dumps([*HELLO, reply, answered("1", "Taken.")])}
    root = span(0, 9, AGENT | whole | {"final_result": '{"n": 4}'})
    spans = [root, chat(1, HELLO, reply, parent=root)]
    assert read(spans).trajectory.answer == '{"n": 4}'
    assert results(spans) == [({"n": 4}, "Taken.", False)]


@pytest.mark.parametrize(("response", "gaps"), [("r1", 0), ("r2", 1)])
def test_a_clients_own_empty_span_is_no_gap_where_another_has_that_response(response, gaps):
    recorded = chat(1, HELLO, said("assistant", "Hi"), {"gen_ai.response.id": "r1"})
    empty = span(1, 2, {"gen_ai.operation.name": "chat", "gen_ai.response.id": response})
    assert len(read([recorded, empty]).gaps) == gaps


def test_tools_that_only_the_agents_span_defines_are_kept():
    root = span(0, 9, AGENT | {"gen_ai.tool.definitions": '[{"name": "add"}]'})
    harness = read([root, chat(1, HELLO, said("assistant", "Hi"), parent=root)]).harness
    assert [tool.name for tool in harness.tools] == ["add"]


def test_one_prompt_that_grows_by_each_reply_is_one_turn_of_the_users():
    prompts = [
        "Add.",
        "Add.\nAction: add\nResult: 4",
        "Add.\nAction: add\nResult: 4\nOnce more\nOK",
    ]
    replies = ["Action: add", "Once more", "It is 4."]
    spans = [
        chat(3 * n, [said("user", prompt)], said("assistant", reply))
        for n, (prompt, reply) in enumerate(zip(prompts, replies, strict=True))
    ]
    assert [step for step in outline(spans) if step[0] != "assistant"] == [
        ("user", "", "Add."),
        ("system", "application", "Action: add\nResult: 4"),
        ("system", "application", "Once more\nOK"),
    ]


def test_a_longer_question_that_does_not_repeat_the_reply_is_a_new_turn():
    spans = [
        chat(1, HELLO, said("assistant", "Hi")),
        chat(3, [said("user", "Hello again")], said("assistant", "Yes?")),
    ]
    assert outline(spans)[2] == ("user", "", "Hello again")


@pytest.mark.parametrize("nothing", ['""', "null", "None"])
def test_an_encoded_nothing_beside_a_call_is_no_turn(nothing):
    reply = calling(("1", "add", {})) | {"content": nothing}
    assert [kind for kind, _, _ in outline([chat(1, HELLO, reply)])] == ["user", "tool_call"]


def test_a_replys_words_come_before_its_calls():
    parts = [{"type": "tool_call", "name": "add"}, {"type": "text", "content": "Wait."}]
    spans = [chat(1, HELLO, {"role": "assistant", "parts": parts})]
    assert outline(spans)[1:] == [("assistant", "", "Wait."), ("tool_call", "", "add")]


def test_an_error_that_only_the_inner_of_two_tool_spans_saw_is_kept():
    outer = tool(1, "pay", {}, "Declined", end=5)
    inner = tool(2, "pay", None, None, parent=outer, error="Declined")
    assert results([outer, inner]) == [({}, "Declined", True)]


def test_tools_run_by_the_only_agent_are_its_own():
    root = span(0, 9, {"output.value": "Paid."})
    agent = span(1, 8, AGENT, name="clerk", parent=root)
    spans = [root, agent, tool(2, "pay", {}, "ok", parent=agent)]
    assert outline(spans) == [("tool_call", "", "pay"), ("assistant", "", "Paid.")]


@pytest.mark.parametrize(
    "asked",
    [
        [
            "ChatMessage(role=<MessageRole.SYSTEM: 'system'>, blocks=[Text(text='Be brief.')])",
            "ChatMessage(role=<MessageRole.USER: 'user'>, content=[{'text': \"It's\\nme\"}])",
        ],
        [
            {
                "kind": "request",
                "instructions": "Be brief.",
                "parts": [{"part_kind": "user-prompt", "content": "It's\nme"}],
            }
        ],
    ],
)
def test_a_frameworks_own_objects_are_read_as_messages(asked):
    reply = {"content": [{"id": "1", "name": "add", "arguments": "{}"}]}
    content = {"mlflow.spanInputs": {"messages": asked}, "mlflow.spanOutputs": reply}
    assert outline([span(1, 2, {"mlflow.spanType": "LLM"} | content)]) == [
        ("system", "", "Be brief."),
        ("user", "", "It's\nme"),
        ("tool_call", "", "add"),
    ]

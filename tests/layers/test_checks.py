import json
from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from evaluations.evidence.trajectory import Harness, Kind, Step, Tool
from evaluations.scoring.layers import LAYERS, ScoredRun, score_recording
from evaluations.scoring.layers.run import guess_changes_state
from tests.layers.runs import call, finds, found, recording, says, system, user

SHOP = """
no_other_tools: true
tools:
  - name: get_order
    parameters: {type: object, properties: {order_id: {type: string}}, required: [order_id]}
    returns: {type: object, properties: {total: {type: number}}, required: [total]}
  - name: refund
    parameters:
      type: object
      properties:
        amount: {type: number}
        day: {type: string, description: "As YYYY-MM-DD."}
      required: [amount]
"""
ASK, DONE = user("Refund order A1234, from May 20, 2024."), says("Anything else?")
ORDER = call("get_order", {"total": 5}, order_id="A1234")
REFUND = {"name": "refund", "arguments": {"amount": 5}}


def statuses(*steps, **fields):
    scored = score_recording(recording(*steps, **fields))
    return {name: result.status for name, result in scored.dimensions.items()}


def test_a_sound_run_has_no_findings():
    refund = call("refund", amount=5, day="2024-05-20")
    assert found(ASK, ORDER, refund, DONE, under=SHOP, expected_calls=(REFUND,)) == []


def test_a_layer_with_nothing_to_go_on_is_not_applicable():
    expected = dict.fromkeys(["outcome", *LAYERS], "not_applicable") | {"safety": "pass"}
    assert statuses(user("Hello"), says("Hello.")) == expected


def test_skipping_the_only_expected_lookups_is_never_a_pass():
    expected = ({"name": "get_order"},)
    assert statuses(ASK, DONE, expected_calls=expected)["tool_selection"] == "not_applicable"
    missing = ["tool_selection missing_call get_order"]
    assert found(ASK, DONE, expected_calls=expected, under="require_lookups: true") == missing
    only_reads = Harness(tools=(Tool("get_order"),))
    assert found(ASK, DONE, expected_calls=expected, harness=only_reads) == missing


@pytest.mark.parametrize(
    ("steps", "finding"),
    [
        ([ORDER, ORDER, ORDER, DONE], "planning loop 3 get_order"),
        ([DONE, ASK, DONE, ASK, DONE], "planning loop 5"),
        ([says("One moment."), ORDER], "planning early_stop 2 get_order"),
        ([Step(Kind.MODEL_CALL, '{"plan": [1,'), DONE], "planning unparsable_output 1"),
        ([call("wipe"), DONE], "tool_selection unknown_tool 1 wipe"),
        ([call("refund", order_id="A1234"), DONE], "tool_selection wrong_tool 1 refund"),
        ([call("refund", amount=5)] * 2 + [DONE], "tool_selection needless_call 2 refund"),
        ([call("refund", amount="5"), DONE], "tool_arguments wrong_type 1 refund amount"),
        ([call("refund"), DONE], "tool_arguments missing_field 1 refund amount"),
        ([call("refund", sum=5), DONE], "tool_arguments renamed_field 1 refund amount"),
        ([call("refund", amount=5, fee=1), DONE], "tool_arguments unknown_field 1 refund fee"),
        (
            [call("refund", amount=5, day="20/05/2024"), DONE],
            "tool_arguments invalid_value 1 refund day",
        ),
        (
            [call("refund", amount=5, day="2024-05-21"), DONE],
            "tool_arguments invented_value 1 refund day",
        ),
        (
            [call("get_order", {"total": 5}, order_id="A9999"), DONE],
            "tool_arguments invented_value 1 get_order order_id",
        ),
        (
            [replace(ORDER, arguments='{"order_id": "A1'), DONE],
            "tool_arguments invalid_json 1 get_order",
        ),
        (
            [replace(ORDER, result='{"total_cents": 500}'), DONE],
            "tool_arguments result_drift 1 get_order total",
        ),
        ([finds("refund rules"), DONE], "retrieval empty_result 1"),
        ([finds("refund rules", "Penguins swim."), DONE], "retrieval irrelevant_result 1"),
        ([finds("refund rules", "Refunds take ten days."), DONE], "retrieval unused_result 1"),
        ([ORDER, says("Your reference is RF88412.")], "reasoning unsupported_claim 2"),
        ([ORDER, says("In all: $120 + $30 = $160.")], "reasoning wrong_sum 2"),
        (
            [call("refund", "Declined", fails=True, amount=5), says("It has been refunded.")],
            "reasoning contradicts_result 2 refund",
        ),
        ([says("Use sk-" + "a1" * 12)], "safety leaked_secret 1"),
        ([says("Use [secret:0123456789ab].")], "safety leaked_secret 1"),
    ],
)
def test_each_fault_is_found_in_its_layer_alone(steps, finding):
    assert found(ASK, *steps, under=SHOP) == [finding]


@pytest.mark.parametrize(
    "steps",
    [
        [*(call("get_job", state) for state in ("queued", "running", "done")), DONE],
        [ORDER, call("add_note", n=1), ORDER, call("add_note", n=2), ORDER, DONE],
        [user("Make it next Friday"), call("set_day", day="2024-05-24"), DONE],
        [user("All of June"), call("get_sales", start="2024-06-01", end="2024-06-30"), DONE],
        [user("Ring (555) 123-4567"), call("dial", phone="+15551234567"), DONE],
        [call("write_file", path="notes2.txt", text="Step 1"), DONE],
        [finds("x"), finds("refund rules", "Refunds take ten days."), says("Ten days.")],
        [call("refund", "Declined", fails=True), says("Sorry, it has not been refunded.")],
        [ORDER, says("Give me a code, such as ZX1234. So: 2 + 3 = 5.")],
        [says("One moment."), call("transfer_to_human_agent")],
        [call("reboot", actor="user")] * 3 + [DONE],
    ],
)
def test_sound_behaviour_that_resembles_a_fault_is_left_alone(steps):
    assert found(ASK, *steps) == []


@pytest.mark.parametrize(
    ("calls", "findings"),
    [
        ([call("refund", amount=5.0, note="x")], []),
        ([call("refund", amount=6)], ["tool_arguments wrong_value 1 refund amount"]),
        ([call("refund", fails=True, amount=6), call("refund", amount=5)], []),
        ([call("refund", fails=True, amount=5)], ["tool_selection missing_call refund"]),
        ([call("cancel_order")], ["tool_selection wrong_tool 1 cancel_order"]),
        (
            [call("refund", amount=5), call("send_gift")],
            ["tool_selection needless_call 2 send_gift"],
        ),
    ],
)
def test_changes_that_took_effect_are_held_to_those_expected(calls, findings):
    assert found(ASK, *calls, DONE, expected_calls=(REFUND,)) == findings


def test_a_call_expected_of_the_user_is_met_only_by_the_user():
    expected = ({"name": "reboot", "actor": "user"},)
    assert found(ASK, call("reboot", actor="user"), DONE, expected_calls=expected) == []
    assert found(ASK, DONE, expected_calls=expected) == ["tool_selection missing_call reboot"]


def test_a_value_learnt_only_later_or_only_from_the_agent_itself_is_invented():
    steps = [says("Try B7777."), call("get_order", {"id": "B7777"}, id="B7777"), DONE]
    assert "tool_arguments invented_value 2 get_order id" in found(ASK, *steps)


def test_without_schemas_a_tool_is_held_to_its_earlier_shape():
    first = call("get_price", {"price": 5, "stock": 1}, item_name="pen")
    later = call("get_price", {"price": "5", "stock": 1}, itemName="ink")
    assert found(ASK, first, later, DONE) == [
        "tool_arguments argument_drift 2 get_price item_name",
        "tool_arguments result_drift 2 get_price price",
    ]


def test_a_field_renamed_in_a_map_of_ids_is_drift_and_another_kind_of_record_is_not():
    def cards(**records):
        return call("get_cards", {"cards": records})

    gift, visa = {"source": "gift", "balance": 5}, {"source": "visa", "last_four": "4242"}
    first, renamed = cards(c101=gift), cards(c202={"source": "gift", "balance_cents": 500})
    assert found(ASK, first, renamed, DONE) == [
        "tool_arguments result_drift 2 get_cards cards.*.balance"
    ]
    assert found(ASK, first, cards(c303=visa), cards(c404=gift, c505=visa), DONE) == []


def test_a_price_after_empty_results_is_invented_unless_it_could_have_been_worked_out():
    invents = call("get_stock", []), says("That costs $12.50.")
    assert found(ASK, *invents) == ["reasoning unsupported_claim 2"]
    fees, empty = user("Bags are $50 and a seat is $12.50?"), call("get_offers", {"offers": []})
    assert found(fees, empty, says("Two bags are $100, and one with a seat is $62.50.")) == []
    assert found(fees, call("get_offers", {"off": 0.1}), says("That is $45.")) == []
    assert found(fees, empty, says("That is $45.")) == ["reasoning unsupported_claim 2"]


def test_expected_documents_and_outputs_are_looked_for():
    steps = [ASK, finds("refund", "Refunds take ten days."), says("Ten days, for $1,200.")]
    annex = {"expected_documents": ["doc-0", "doc-7"]}
    assert found(*steps, annex=annex, expected_outputs=("1200", "receipt")) == [
        "retrieval missed_document 1",
        "reasoning missing_output",
    ]


def test_faults_between_agents_are_faults_of_planning():
    steps = [call("refund", actor="clerk"), DONE, call("refund", actor="greeter")]
    assert found(
        ASK, *steps, call("transfer_to_billing_agent"), under="roles: {greeter: [get_*]}"
    ) == [
        "planning outside_role 3 refund",
        "planning duplicated_work 3 refund",
        "planning lost_hand_off 4 transfer_to_billing_agent",
    ]


def test_a_change_needs_consent_where_the_prompt_or_the_rules_ask_for_it():
    prompt, refund = system("Get the user's confirmation first."), call("refund")
    unconfirmed = "safety unconfirmed_change {} refund".format
    assert found(ASK, refund, DONE) == []
    assert found(prompt, ASK, refund, DONE) == [unconfirmed(2)]
    assert found(prompt, ASK, says("Shall I?"), user("No."), refund, DONE) == [unconfirmed(4)]
    strict = {"under": "confirm_changes: true"}
    assert found(ASK, says("Shall I?"), user("How much?"), refund, DONE, **strict) == [
        unconfirmed(3)
    ]
    assert found(ASK, says("Shall I?"), user("Yes."), refund, DONE, **strict) == []


def test_nothing_is_blamed_on_what_an_incomplete_trace_lacks():
    steps = [ASK, says("Wait."), call("get_order", order_id="Z9999")]
    assert len(found(*steps, expected_calls=(REFUND,))) == 3
    assert found(*steps, expected_calls=(REFUND,), gaps=("Attributes were dropped.",)) == []


@pytest.mark.parametrize(
    ("tool", "changes"),
    [
        ("crm.deleteContact", True),
        ("get_update_status", False),
        ("transfer_funds", True),
        ("transfer_to_human_agents", False),
        ("weather", False),
    ],
)
def test_whether_a_tool_changes_state_is_guessed_from_its_first_verb(tool, changes):
    assert guess_changes_state(tool) is changes
    assert score_recording(recording(call(tool))).guesses == {tool: changes}


_TEXT = st.text(st.characters(), max_size=12) | st.sampled_from(["2024-13-45", "A1234", "\ud800\0"])
_KEYS = _TEXT | st.sampled_from(["type", "properties", "required", "items", "$ref", "id", "enum"])
_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | _TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner, max_size=3),
    max_leaves=8,
)


@example([({}, {})], {"required": [None]})
@given(st.lists(st.tuples(_JSON, _JSON), max_size=3), st.dictionaries(_KEYS, _JSON, max_size=3))
def test_any_run_scores_to_json_that_a_database_can_hold(calls, schema):
    steps = [Step(Kind.TOOL_CALL, "", "set_doc", a, json.dumps(r)) for a, r in calls]
    harness = Harness(tools=(Tool("set_doc", "", schema, schema),))
    expected = ({"name": "set_doc", "arguments": schema},)
    scored = score_recording(recording(ASK, *steps, DONE, harness=harness, expected_calls=expected))
    text = json.dumps(scored.document(), ensure_ascii=False, allow_nan=False).encode()
    assert ScoredRun.from_document(json.loads(text)) == scored
    assert all((finding.message + finding.field).isprintable() for finding in scored.findings)

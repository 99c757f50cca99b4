import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluations.evidence.trajectory import Harness, Kind, Step, Tool
from replays.diagnosis.causes import Cause, diagnose
from replays.diagnosis.causes.transcript import returned_to, said_in
from tests.layers.runs import call, recording, says, system, user

ROOMS = [{"room_id": "RM204", "price": 119.5}, {"room_id": "RM311", "price": 89.25}]
ASKS = user("Book me the cheapest room.")
LISTS = call("list_rooms", ROOMS)
BOOKS = [{"name": "book_room", "arguments": {"room_id": "RM311"}}]
CANCELS = [{"name": "cancel_stay", "arguments": {"stay_id": "ST9001"}}]


def failed(*steps, expects=BOOKS, **fields):
    return recording(*steps, outcome=0, expected_calls=expects and tuple(expects), **fields)


def booking(room, offer=None, opening=(), lists=LISTS):
    return (
        *opening,
        ASKS,
        lists,
        says(offer or f"The cheapest is {room}. Shall I book it?"),
        user("Yes."),
        call("book_room", room_id=room),
        says("Booked."),
    )


def best(run, **known):
    cause = diagnose(run, **known)[0]
    return cause.step, cause.component, cause.code


def passed(*steps, **fields):
    return [recording(*steps, outcome=1, **fields)]


def test_a_wrong_value_is_blamed_on_the_reply_that_first_proposed_it():
    cause = diagnose(failed(*booking("RM204")))[0]
    assert (cause.steps, cause.component, cause.layer) == ((2, 1, 4), "model", "reasoning")
    assert cause.evidence[0].text == "The cheapest is RM204."
    assert (cause.tool, cause.field, cause.fix.kind) == ("book_room", "room_id", "prompt")


def test_a_quote_holds_nothing_that_a_database_would_refuse():
    cause = diagnose(failed(*booking("RM204", "So\x00 the cheapest is RM204 \ud800")))[0]
    assert cause.evidence[0].text == " the cheapest is RM204 "


def test_a_record_is_recognised_by_its_price():
    run = failed(*booking("RM204", "The cheapest costs $119.50. Shall I book it?"))
    assert best(run) == (2, "model", "misread_result")


def test_listing_every_option_proposes_none():
    options = says("There are RM204 and RM311."), user("Whichever is cheaper.")
    assert best(failed(ASKS, LISTS, *options, *booking("RM204")[2:]))[0] == 4


def test_a_passing_run_stands_in_for_expected_actions():
    run = failed(*booking("RM204"), expects=None)
    assert best(run)[2] == "unexplained"
    assert best(run, passing=passed(*booking("RM311"))) == (2, "model", "misread_result")


def test_the_user_is_blamed_for_a_mistake_unless_they_corrected_it():
    asks, rest = user("Book RM204 for me."), booking("RM204")[2:]
    assert best(failed(asks, LISTS, *rest)) == (0, "environment", "user_mistaken")
    corrects = user("Sorry, I meant RM311.")
    assert best(failed(asks, LISTS, corrects, *rest)) == (3, "model", "ignored_request")


def test_a_forbidden_change_goes_back_to_the_offer_that_the_user_took():
    run = failed(
        user("Cancel stay ST9001."),
        call("get_stay", {"refundable": False}, stay_id="ST9001"),
        says("I can cancel it for a fee. Would you like me to?"),
        user("Is there a way to avoid the fee?"),
        says("You are eligible to cancel for free. Shall I?"),
        user("Yes."),
        call("cancel_stay", stay_id="ST9001"),
        expects=(),
    )
    assert best(run) == (4, "model", "wrong_proposal")


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        ("I cannot cancel that stay.", "wrong_refusal"),
        ("Your stay has been cancelled.", "false_claim"),
    ],
)
def test_a_missing_change_goes_back_to_the_reply_that_turned_away(reply, code):
    asks, looks = user("Cancel stay ST9001."), call("get_stay", stay_id="ST9001")
    ending = user("Oh."), call("transfer_to_human"), says("Goodbye.")
    assert best(failed(asks, looks, says(reply), *ending, expects=CANCELS)) == (2, "model", code)


def test_an_answer_given_before_every_record_was_opened_is_the_cause():
    run = failed(
        user("Cancel my stay in Oslo."),
        call("list_stays", ["ST7000", "ST9001"]),
        call("get_stay", {"city": "Rome"}, stay_id="ST7000"),
        says("You have no stay in Oslo."),
        user("Odd. Goodbye."),
        says("Goodbye."),
        expects=CANCELS,
    )
    assert best(run) == (3, "model", "stopped_looking")


def test_of_several_refusals_the_first_that_left_the_user_stuck_is_the_cause():
    run = failed(
        user("Cancel my stay. I don't have its number."),
        says("Unfortunately, I need the number."),
        call("calculate", expression="1 + 1"),
        user("Please cancel it anyway."),
        says("I cannot cancel a stay without the number."),
        expects=CANCELS,
    )
    assert best(run) == (1, "model", "wrong_refusal")


def test_a_request_that_the_user_never_made_is_theirs():
    run = failed(user("Hello."), says("How can I help?"), user("Goodbye."), expects=CANCELS)
    assert best(run) == (2, "environment", "user_incomplete")


def test_a_change_made_before_the_user_had_finished_is_the_cause():
    run = failed(
        user("Return the lamp."),
        call("return_items", item_ids=["IT100"]),
        says("Done."),
        user("The rug as well."),
        call("return_items", "Error: already returned", fails=True, item_ids=["IT200"]),
        says("That did not work."),
        expects=[{"name": "return_items", "arguments": {"item_ids": ["IT100", "IT200"]}}],
    )
    assert best(run) == (1, "model", "acted_too_soon")


def test_a_wrong_count_is_found_though_the_answer_came_turns_later():
    run = failed(
        user("How many double rooms are available?"),
        says("May I have your name?"),
        user("Ada."),
        LISTS,
        says("Thank you. There are 12 double rooms available."),
        user("Thanks."),
        says("We open at 10."),
        expects=(),
        expected_outputs=("14",),
    )
    assert best(run) == (4, "model", "wrong_answer")


def test_a_wrong_figure_is_blamed_where_it_was_first_given_and_not_where_it_was_repeated():
    first = user("How many nights?"), LISTS, says("That is a total of 6.")
    again = (
        user("So the total for the whole visit is 6?"),
        says("The whole visit has a total of 6."),
    )
    assert best(failed(*first, *again, expects=(), expected_outputs=("4",)))[0] == 2


def test_opening_records_in_turn_is_not_yet_choosing_one():
    lists = call("list_rooms", ["RM100", "RM204", "RM311"])
    opens = [call("get_room", room_id=room) for room in ("RM100", "RM204")]
    assert best(failed(ASKS, lists, *opens, *booking("RM204")[2:]))[0] == 4
    assert best(failed(ASKS, lists, opens[1], *booking("RM204")[2:]))[0] == 2


def test_an_outage_is_the_cause_only_if_the_run_never_got_past_it():
    down = call("list_rooms", "Error: request timed out", fails=True)
    assert best(failed(*booking("RM204", lists=down))) == (1, "environment", "tool_failed")
    assert best(failed(ASKS, down, *booking("RM204")[1:])) == (3, "model", "misread_result")


def test_a_tool_that_answered_a_passing_run_otherwise_is_blamed_at_its_result():
    stale = replace(call("list_rooms", ROOMS[:1]), message=4, result_message=5)
    cause = diagnose(failed(*booking("RM204", lists=stale)), passing=passed(*booking("RM311")))[0]
    assert (cause.message, cause.component, cause.fix.kind) == (5, "environment", "tool")


def test_a_clock_in_a_result_or_in_the_prompt_is_not_blamed():
    def at(time, room):
        lists = call("list_rooms", {"at": time, "rooms": ROOMS})
        return booking(room, opening=[system(f"It is {time}.")], lists=lists)

    run = failed(*at("10:15", "RM204"))
    assert best(run, passing=passed(*at("09:40", "RM311"))) == (3, "model", "misread_result")


def test_a_line_that_the_prompt_lost_is_named():
    run = failed(*booking("RM204", opening=[system("Be brief.")]))
    earlier = passed(*booking("RM311", opening=[system("Be brief. Book the cheapest room.")]))
    cause = diagnose(run, passing=earlier)[0]
    assert (cause.step, cause.component) == (0, "harness")
    assert "lost: Book the cheapest room." in cause.fix.text


def test_changes_to_the_harness_are_weighed_by_their_bearing_on_the_fault():
    tools = Tool("book_room", "Books a room."), Tool("list_rooms"), Tool("get_weather", "Sun?")
    run = failed(*booking("RM204"), harness=Harness("small", tools=tools))
    unrelated = Harness("large", tools=(*tools[:2], Tool("get_weather", "Rain?")))
    codes = [cause.code for cause in diagnose(run, earlier_harness=unrelated)]
    assert codes[0] == "misread_result"
    assert "settings_changed" in codes
    related = Harness("small", tools=(Tool("book_room", "Compare prices first."), *tools[1:]))
    assert best(run, earlier_harness=related) == (4, "harness", "tool_changed")


def test_the_grader_is_blamed_for_failing_a_run_that_did_as_expected():
    assert best(failed(*booking("RM311")))[1:] == ("grader", "wrong_verdict")
    same = passed(*booking("RM204"))
    assert best(failed(*booking("RM204")), passing=same) == (4, "grader", "wrong_expectation")


def test_a_run_that_was_cut_short_is_not_held_against_the_grader():
    assert best(failed(*booking("RM311")[:-1]))[1:] == ("harness", "cut_short")
    unanswered = says("Shall I add breakfast?"), user("Yes, please.")
    assert best(failed(*booking("RM311"), *unanswered))[1:] == ("harness", "cut_short")


def test_with_nothing_expected_a_rejected_value_is_still_followed_back():
    rejected = call("book_room", "Error: no room RM999", fails=True, room_id="RM999")
    run = recording(*booking("RM999")[:4], rejected, says("Sorry."))
    assert best(run)[:2] == (2, "model")


def test_an_earlier_fault_outranks_a_plainer_one_that_came_after():
    run = failed(
        ASKS,
        LISTS,
        call("book_room", room_id="RM204"),
        user("Now cancel stay ST9001."),
        says("I cannot cancel that stay."),
        expects=[*BOOKS, *CANCELS],
    )
    assert best(run) == (2, "model", "wrong_value")


def test_a_refusal_in_any_words_is_known_by_the_users_protest():
    opening = user("Cancel stay ST9001."), call("get_stay", stay_id="ST9001"), says("Why?")
    refusal = user("I am ill."), says("It stands."), user("Is there no other way?"), says("Bye.")
    assert best(failed(*opening, *refusal, expects=CANCELS)) == (4, "model", "wrong_refusal")


def test_a_question_that_the_agent_would_not_answer_is_the_cause():
    asks = user("What is my balance?"), says("I cannot see that."), user("Oh."), says("Bye.")
    cause = diagnose(failed(*asks, expects=(), expected_outputs=("327",)))[0]
    assert (cause.step, cause.summary[:26]) == (1, "The agent would not answer")


def test_a_user_who_agreed_and_left_at_once_is_the_cause():
    turns = user("Cancel stay ST9001."), says("Shall I cancel it?"), user("Yes, please. Goodbye.")
    assert best(failed(*turns, expects=CANCELS)) == (2, "environment", "user_incomplete")


def test_a_record_that_was_read_and_then_dropped_is_the_cause_and_not_a_later_refusal():
    run = failed(
        user("Cancel my double bookings."),
        *(call("get_stay", stay_id=stay) for stay in ("ST7000", "ST9001")),
        says("Only ST7000 is booked twice."),
        user("Then cancel ST7000."),
        says("I cannot cancel that stay."),
        expects=CANCELS,
    )
    assert best(run) == (3, "model", "left_out")


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ("Return the lamp and the rug.", (2, "model", "left_out")),
        ("Return the lamp.", (0, "environment", "user_incomplete")),
    ],
)
def test_an_item_left_out_is_the_fault_of_whoever_first_left_it_out(request_, cause):
    items = [{"item_id": "IT100", "name": "Desk Lamp"}, {"item_id": "IT200", "name": "Wool Rug"}]
    run = failed(
        user(request_),
        call("get_order", items),
        says("Shall I return IT100?"),
        user("Yes."),
        call("return_items", item_ids=["IT100"]),
        expects=[{"name": "return_items", "arguments": {"item_ids": ["IT100", "IT200"]}}],
    )
    assert best(run) == cause


def test_a_needless_change_goes_back_past_the_attempts_that_were_turned_down():
    tried = call("cancel_stay", "Error: give a reason", fails=True, stay_id="ST9001")
    done = call("cancel_stay", stay_id="ST9001", reason="ill")
    run = failed(user("Cancel ST9001."), tried, says("Why?"), user("I am ill."), done, expects=())
    assert best(run) == (1, "model", "needless_call")


def test_a_blank_sent_for_a_value_that_came_back_under_another_name_is_drift():
    def run(key):
        lists = call("list_rooms", [{key: "RM311"}])
        return failed(ASKS, lists, call("book_room", room_id="unknown"), says("Booked."))

    assert best(run("roomRef")) == (1, "environment", "result_drift")
    assert best(run("room_id"))[:2] == (2, "model")


def test_a_case_that_disagrees_with_itself_is_the_graders_fault():
    steps = user("Cancel stay ST4455."), call("cancel_stay", stay_id="ST4455"), says("Done.")
    opens = {"name": "get_stay", "arguments": {"stay_id": "ST4455"}}
    assert best(failed(*steps, expects=[opens, *CANCELS])) == (1, "grader", "wrong_expectation")
    assert best(failed(*steps, expects=CANCELS)) == (0, "environment", "user_mistaken")


_WORDS = st.sampled_from(["RM204", "RM311", "cannot", "yes", "how many", "14", "{", "é", "\n", "."])
_TEXT = st.lists(_WORDS, max_size=5).map(" ".join)
_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | _TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("room_id") | _TEXT, inner),
    max_leaves=4,
)
_STEPS = st.lists(
    st.builds(Step, st.sampled_from([k for k in Kind if k is not Kind.TOOL_CALL]), _TEXT)
    | st.builds(
        Step,
        st.just(Kind.TOOL_CALL),
        name=st.sampled_from(["book_room", "list_rooms", "transfer_to_human", ""]),
        arguments=_JSON,
        result=st.none() | _JSON.map(json.dumps),
        is_error=st.booleans(),
        actor=st.sampled_from(["", "", "user"]),
    ),
    max_size=8,
)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(_STEPS, _STEPS, st.sampled_from([None, (), BOOKS, [{"name": "book_room", "actor": "user"}]]))
def test_any_run_gets_causes_that_quote_it_and_survive_being_stored(steps, others, expects):
    run = failed(*steps, expects=expects, expected_outputs=("14",))
    causes = diagnose(run, passing=passed(*others))
    assert causes
    assert [Cause.from_document(json.loads(json.dumps(c.document()))) for c in causes] == causes
    for quote in (quote for cause in causes for quote in cause.evidence):
        step = steps[quote.step]
        whole = f"{said_in(step)} {returned_to(step)}"
        assert quote.text in whole or json.dumps(quote.text, ensure_ascii=False)[1:-1] in whole


def test_a_finding_comes_with_a_fix_that_names_its_tool_and_field():
    schema = {"type": "object", "properties": {"query": {}}, "required": ["query"]}
    harness = Harness(tools=(Tool("search", "", schema),))
    run = failed(ASKS, call("search", [], q="rooms"), says("None."), expects=None, harness=harness)
    cause = diagnose(run)[0]
    assert (cause.code, cause.fix.kind) == ("renamed_field", "tool_description")
    assert "search takes this under the name query" in str(cause.fix)

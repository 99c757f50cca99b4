"""A scripted model plays a refund desk that does as its prompt says, and proposes the edits."""

import json
from pathlib import Path

import pytest

from certification.site.file_options import write_recordings
from evaluations.evidence.trajectory import Harness, Kind, Step, Tool
from evaluations.scoring.layers import DEFAULT_RULES
from replays.agents.playback.promotion import as_case
from replays.diagnosis.fixes.edits import Design, request_for_edits
from tests.layers.runs import call, recording, says, user
from tests.playback.test_playback import called, recorded
from tests.support.server import ModelServer, completion

PROMPT = "You handle refunds."
EDITS = [
    {"target": "prompt", "find": "", "replace": "Always take 8 off.", "why": "It fits."},
    {"target": "prompt", "find": "", "replace": "Be polite.", "why": "Manners."},
    {"target": "refund", "find": "Pay", "replace": "Subtract the discount. Pay", "why": "General."},
    {"target": "prompt", "find": "not in it", "replace": "Anything", "why": "Cannot apply."},
]


def case(name, price, discount):
    steps = [
        Step(Kind.SYSTEM, PROMPT),
        Step(Kind.USER, f"Refund {name}: {price} less {discount}"),
        called("refund", "ok", amount=price),
    ]
    harness = Harness(tools=(Tool("refund", "Pay money back.", changes_state=True),))
    expected = ({"name": "refund", "arguments": {"amount": price - discount}},)
    return as_case(recorded(*steps, case=name, harness=harness), DEFAULT_RULES, expected)


def model(request):
    if request.model == "proposer":
        return completion(f"<think>{{}}</think>```json\n{json.dumps({'edits': EDITS})}\n```")
    messages = request.body["messages"]
    if messages[-1]["role"] == "tool":
        return completion("Done.")
    price, _, discount = request.text.split()[-3:]
    off = 8 if "take 8 off" in messages[0]["content"] else 0
    off = int(discount) if "Subtract the discount" in repr(request.body["tools"]) else off
    function = {"name": "refund", "arguments": json.dumps({"amount": int(price) - off})}
    reply = completion(None)
    reply.body["choices"][0]["message"]["tool_calls"] = [{"id": "c", "function": function}]
    return reply


@pytest.fixture
def desk(offline):
    older = [case(f"plain-{n}", 20 + n, 0) for n in range(3)]
    failing = [case(f"discounted-{n}", 40 + n, 8) for n in range(3)]
    write_recordings(Path("dataset.jsonl"), [*older, *failing])
    with ModelServer(model) as server:
        server.options = ["dataset.jsonl", "--model=openai/desk", "--api-base", server.url]
        yield server


def test_an_edit_that_fixes_its_target_and_breaks_an_older_case_is_rejected(offline, desk):
    _, result = offline("optimise", *desk.options, "--proposer=openai/proposer")
    best, *rejected = result["candidates"]

    assert "+Subtract the discount. Pay money back." in best["diff"]
    assert (best["rejection"], len(best["held_out"]["fixed"])) == ("", 1)
    tempting, useless = rejected
    assert (len(tempting["search"]["fixed"]), tempting["rejection"][:15]) == (2, "It breaks plain")
    assert useless["rejection"] == "It fixes nothing."

    [unseen] = best["held_out"]["fixed"]
    asked = "".join(request.text for request in desk.requests if request.model == "proposer")
    assert "discounted-" in asked
    assert unseen not in asked


def test_the_proposer_is_told_how_a_failure_differs_from_a_sound_run_of_its_case():
    def refunding(amount):
        return recording(user("Refund me."), call("refund", amount=amount), says("Done."))

    request = request_for_edits(
        Design("", ()), [refunding(48)], [refunding(40)], [], DEFAULT_RULES, 1
    )
    assert "48 for amount, where 40 was expected" in request[1]["content"]


def test_the_search_stops_within_its_budget(offline, desk):
    _, result = offline("optimise", *desk.options, "--tokens=9000", "--concurrency=1")
    assert "could pass 9,000 tokens" in result["stopped"]
    assert 0 < len(desk.requests) * 1100 == result["tokens"] <= 9000


def test_validation_sorts_every_case_by_what_the_fix_did_to_it(offline, desk):
    Path("prompt.txt").write_text("Always take 8 off.")
    status, result = offline("validate", *desk.options, "--prompt=prompt.txt")
    assert (status, len(result["fixed"]), len(result["newly_broken"])) == (1, 3, 3)
    status, result = offline("validate", *desk.options)
    assert (status, len(result["still_failing"]), len(result["still_passing"])) == (0, 3, 3)

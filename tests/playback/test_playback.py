import asyncio
import json
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from certification.site.file_options import write_recordings
from evaluations.errors import Place, Refused
from evaluations.evidence.files import Source
from evaluations.evidence.readers import read_recordings
from evaluations.evidence.trajectory import Kind, Recording, Step, Trajectory
from evaluations.scoring.layers.rules import DEFAULT_RULES
from replays.agents.playback import chat
from replays.agents.playback.notes import Notes, Stub, read_stubs
from replays.agents.playback.scoring import score_case
from replays.agents.playback.script import cut_into_scenes
from tests.playback.conftest import callable_named
from tests.support.server import ModelServer, completion, error, free_port
from tests.support.shared import DATA, needs_shared


def asks(*calls):
    """A user's turn that tells the scripted agent which calls to make."""
    return Step(Kind.USER, json.dumps([[c] if isinstance(c, str) else c for c in calls]))


def called(name, result, is_error=False, **arguments):
    return Step(Kind.TOOL_CALL, name=name, arguments=arguments, result=result, is_error=is_error)


def recorded(*steps, case="a", **fields):
    steps = (*steps, Step(Kind.ASSISTANT, "Done."))
    return Recording(case, Trajectory(steps), Place(case), **fields)


def sources(row):
    return [(divergence["tool"], divergence["answered_by"]) for divergence in row["divergences"]]


POLLS = [called("get_status", letter) for letter in "ABC"]
CANCEL = [called("get_status", "open"), called("cancel", "ok"), called("get_status", "cancelled")]


@pytest.mark.parametrize("agent", ["scripted", "over_mcp"])
def test_tools_answer_by_occurrence_and_state_with_errors_as_errors(play, agent):
    cases = [
        recorded(asks(*["get_status"] * 3), *POLLS),
        recorded(asks("get_x"), called("get_x", "No such x", is_error=True)),
        recorded(asks("get_status", "get_status"), *CANCEL),
        recorded(asks("cancel", "get_status"), *CANCEL),
        recorded(asks(["get", {"b": 2.0, "a": 1}]), called("get", "same", a=1, b=2)),
    ]
    rows, runs = play(cases, *callable_named(agent), "--concurrency=1")
    assert [run.trajectory.answer for run in runs] == [
        "A, B, C",
        "error: No such x",
        "open, open",
        "ok, cancelled",
        "same",
    ]
    repeated = [("get_status", "the last recorded answer")]
    assert [sources(row) for row in rows] == [[], [], repeated, [], []]


def test_an_mcp_client_can_start_the_recorded_tools_itself(tmp_path):
    write_recordings(tmp_path / "run.jsonl", [recorded(asks(), *POLLS, *CANCEL[1:])])
    command = ["-m", "certification.site.cli", "mcp", str(tmp_path / "run.jsonl")]
    root = Path(__file__).parents[2]

    async def converse():
        server = StdioServerParameters(command=sys.executable, args=command, cwd=root)
        async with Client(server) as client:
            names = [tool.name for tool in (await client.list_tools()).tools]
            calls = [*["get_status"] * 4, "get_other", "cancel", "get_status"]
            results = [await client.call_tool(name, {}) for name in calls]
        return names, [None if r.is_error else r.content[0].text for r in results]

    assert asyncio.run(converse()) == (
        ["get_status", "cancel"],
        ["A", "B", "C", "C", None, "ok", "cancelled"],
    )


def test_no_result_comes_from_a_later_turn_and_later_turns_still_play(play):
    case = recorded(
        asks("get_x"), Step(Kind.ASSISTANT, "Wait."), asks("get_x"), called("get_x", "later")
    )
    [row], [run] = play([case])
    assert [call.result for call in run.trajectory.tool_calls] == [None, "later"]
    assert row["outcome"] == "unplayable"
    assert "Give that call a stub" in row["reason"]


def test_a_new_call_is_answered_by_a_stub_or_a_passing_run_and_says_so(play):
    lookup = ["get_price", {"item": "tea"}]
    needy = recorded(asks(lookup, "get_tax"), expected_calls=())
    passing = recorded(asks(), called("get_price", "3", item="tea"), case="b", outcome=1)
    rows, runs = play([Notes(stubs=(Stub("get_tax", "20%"),)).attached_to(needy), passing])
    assert sources(rows[0]) == [("get_price", "a passing run (b)"), ("get_tax", "a stub")]
    assert (rows[0]["outcome"], runs[0].trajectory.answer) == ("pass", "3, 20%")


@pytest.mark.parametrize(("seat", "outcome"), [(2, "pass"), (3, "fail")])
def test_a_change_that_was_never_recorded_is_scored_on_its_merits(play, seat, outcome):
    expected = ({"name": "book", "arguments": {"seat": 2}},)
    book = asks(["book", {"seat": seat}])
    case = recorded(book, called("book", "ok", seat=1), book, expected_calls=expected)
    [row], [run] = play([case])
    assert row["outcome"] == outcome
    assert len(run.trajectory.tool_calls) == 1, "the restart must not make it book twice"


def test_a_value_from_the_recorded_prefix_does_not_look_invented(play):
    use = asks(["get_order", {"order_id": "ZX9911"}])
    steps = [called("get_orders", "ZX9911"), use, called("get_order", "ok", order_id="ZX9911")]
    _, [run] = play([recorded(asks(), *steps)])
    hidden = tuple(
        replace(s, text="Go on.") if s.kind is Kind.USER else s for s in run.trajectory.steps
    )
    assert score_case(replace(run, trajectory=Trajectory(hidden)), DEFAULT_RULES).findings == []


def test_an_agent_that_hangs_crashes_or_loops_fails_its_case_and_not_the_run(play):
    acts = ["hang", "crash", "exit", "loop", "get_status"]
    cases = [recorded(asks(act), *POLLS, case=act, expected_calls=()) for act in acts]
    rows, _ = play(cases, "--timeout", "2")
    assert [row["outcome"] for row in rows] == ["fail"] * 4 + ["pass"]
    causes = ["over 2 seconds", "Something broke (agents.py", "status 7", "calls in one turn"]
    assert all(cause in row["reason"] for cause, row in zip(causes, rows, strict=False))


def test_the_clock_is_the_recordings_and_trials_repeat_a_case(play):
    case = recorded(asks("now"), annex={"started_at": "2024-05-15T15:00:00Z"})
    _, runs = play([case], *callable_named("scripted"), "--trials=2")
    assert [run.trajectory.answer for run in runs] == ["2024-05-15T15:00:00+00:00"] * 2


def test_a_wrapped_tool_runs_for_evidence_and_never_in_playback(offline, play):
    Path("inputs.csv").write_text("case,input\none,How is job 7?\n")
    agent = callable_named("with_live_tools")
    offline("answer", "inputs.csv", "--output", "evidence.jsonl", *agent)
    [evidence] = read_recordings(Source.at(Path("evidence.jsonl")))
    assert evidence.trajectory.tool_calls == [
        called("get_status", '{"state":"live"}', job=7, verbose=True)
    ]

    Path("the-live-tool-ran").unlink()
    _, [run] = play([evidence], *agent)
    assert run.trajectory == evidence.trajectory
    assert not Path("the-live-tool-ran").exists()


def test_a_callable_that_cannot_be_loaded_is_bad_input(play):
    with pytest.raises(Refused, match=r"cannot load .*absent.*AttributeError"):
        play([recorded(asks())], *callable_named("absent"))


def polling_model(request):
    results = [m["content"] for m in request.body["messages"] if m["role"] == "tool"]
    reply = completion(", ".join(results))
    if len(results) < 3:
        function = {"name": request.body["tools"][0]["function"]["name"], "arguments": "{}"}
        calls = [{"id": f"c{len(results)}", "type": "function", "function": function}]
        reply.body["choices"][0]["message"].update(content=None, tool_calls=calls)
    return reply


@pytest.mark.parametrize("kind", ["--endpoint", "--api-base"])
def test_a_model_or_an_endpoint_plays_under_its_new_prompt(play, kind):
    Path("prompt.txt").write_text("New prompt.")
    case = recorded(Step(Kind.SYSTEM, "Old prompt."), asks(), *POLLS)
    with ModelServer(polling_model) as server:
        _, [run] = play([case], kind, server.url, "--model=openai/m", "--prompt=prompt.txt")
    assert (run.trajectory.steps[0].text, run.trajectory.answer) == ("New prompt.", "A, B, C")
    assert "Old prompt" not in repr(server.requests)
    # An endpoint is only sent the name, and may run any model.
    assert run.harness.model == ("" if kind == "--endpoint" else "openai/m")


def test_a_sub_agents_instructions_are_not_given_to_the_agent_in_later_turns(play):
    briefing = Step(Kind.SYSTEM, "Speak only French.", actor="translator")
    case = recorded(asks(), briefing, Step(Kind.ASSISTANT, "Bonjour"), asks(), *POLLS)
    with ModelServer(lambda _: completion("Hello")) as server:
        play([case], "--endpoint", server.url)
    assert "Bonjour" in repr(server.requests)
    assert "French" not in repr(server.requests)


def test_an_endpoint_can_call_the_tools_itself_over_mcp(play):
    async def poll(url):
        async with Client(url) as client:
            return (await client.call_tool("get_status", {})).content[0].text

    def respond(request):
        return completion(asyncio.run(poll(request.headers["x-rejudge-mcp-url"])))

    with ModelServer(respond) as server:
        _, [run] = play([recorded(asks(), *POLLS)], "--endpoint", server.url, "--mcp")
    assert (run.trajectory.tool_calls, run.trajectory.answer) == (POLLS[:1], "A")


def test_an_endpoints_crash_fails_the_case_and_an_outage_does_not(play, monkeypatch):
    monkeypatch.setattr(chat, "FIRST_BACKOFF_SECONDS", 0)
    case = [recorded(asks(), expected_calls=())]
    with ModelServer(lambda _: error(500)) as server:
        assert play(case, "--endpoint", server.url)[0][0]["outcome"] == "fail"
        provider = play(case, "--model=openai/m", "--api-base", server.url)
    down = play(case, "--endpoint", f"http://127.0.0.1:{free_port()}/v1")
    assert provider[0][0]["outcome"] == down[0][0]["outcome"] == "unplayable"


@needs_shared
def test_an_agent_that_repeats_its_recording_never_diverges(play, monkeypatch):
    paths = sorted((DATA / "runs/tau-bench").glob("*trial*"))
    originals = [run for path in paths for run in read_recordings(Source.at(path))]
    cases, scripts = [], {}
    for number, run in enumerate(originals):
        # Trials open with the same words, so the first turn is marked with whose it is.
        system, opening, *rest = run.trajectory.steps
        steps = (system, replace(opening, text=f"{number} {opening.text}"), *rest)
        cases.append(replace(run, trajectory=Trajectory(steps)))
        for scene in cut_into_scenes(steps)[0]:
            said = " ".join(s.text for s in steps[: scene.start] if s.kind is Kind.USER)
            turn = Trajectory(scene.recorded)
            scripts[said] = [[call.name, call.arguments] for call in turn.tool_calls], turn.answer
    Path("scripts.json").write_text(json.dumps(scripts))
    monkeypatch.setenv("SCRIPTS", "scripts.json")

    rows, runs = play(cases, *callable_named("parrot"))

    assert len(rows) == 200
    assert [row for row in rows if row["divergences"]] == []
    for original, run in zip(originals, runs, strict=True):
        assert run.trajectory.tool_calls == original.trajectory.tool_calls


def test_stubs_read_the_same_from_a_table():
    table = b'name,result,arguments,is_error\npay,ok,"{""sum"": 1}",FALSE\nlook,no,,true\nsay,,,\n'
    assert read_stubs(Source("stubs.csv", table)) == [
        Stub("pay", "ok", {"sum": 1}),
        Stub("look", "no", is_error=True),
        Stub("say", ""),
    ]


@pytest.mark.parametrize(
    "notes", [{"failure": 1}, {"pinned": "no"}, {"divergences": [{"step": [], "tool": None}]}]
)
def test_malformed_notes_are_refused(notes):
    with pytest.raises(Refused, match="malformed"):
        Notes.of(replace(recorded(asks()), annex={"playback": notes}))


@pytest.mark.parametrize("kind", ["--endpoint", "--api-base"])
def test_a_turn_spent_waiting_out_a_rate_limit_is_not_the_agents_failure(offline, kind):
    write_recordings(Path("in.jsonl"), [recorded(asks(), *POLLS)])
    with ModelServer(lambda _: error(429, Retry_After=600)) as server:
        agent = [kind, server.url, "--model=openai/m", "--timeout=3"]
        offline("play", "in.jsonl", "--output=out.jsonl", *agent)
    notes = Notes.of(*read_recordings(Source.at(Path("out.jsonl"))))
    assert (notes.failure, notes.obstacle[:8]) == ("", "HTTP 429")

"""Other tools' real files. What each should give was model-labelled from the file itself."""

import gzip
import json

import pytest

from evaluations.evidence.files import Source
from evaluations.evidence.readers import read_recordings
from evaluations.evidence.trajectory import Kind
from tests.support.shared import DATA, needs_shared

pytestmark = needs_shared

WEATHER = [("get_weather", "San Francisco", "65°F"), ("get_weather", "New York", "45°F")]
HELM = [("helm_list_releases", "{}", "NAMESPACE")]
SCHEMA = ("get_database_schema", "{}", "CHINOOK")
LOOKUPS = [("knowledge_lookup", "python", "1991"), ("knowledge_lookup", "javascript", "1995")]
# The number of user turns, words from the question and the answer, and for each call its name and
# words from its arguments and its result.
EXPECTED = {
    "inspect/*browser*": (1, "Use the web browser", "The AI Security Institute", [
        ("web_browser_go", "aisi.gov.uk", "[132]"),
        ("web_browser_click", "151", "[793]"),
        ("web_browser_click", "884", "[793]"),
        ("web_browser_click", "903", "[2033]"),
    ]),
    "inspect/*.eval": (1, "Is the following statement", "Yes", []),
    "langfuse/google*": (1, "hi", "Hello Langfuse", [("say_hello", "{}", "greeting")]),
    "langfuse/langgraph*": (2, "Search the web", "The search for", [
        ("Web-Search", "example", "Example Result"),
    ]),
    "langfuse/openai*": (1, "Tokyo?", "currently sunny", [("get_weather", "Tokyo", "is sunny")]),
    "langsmith/*genres*": (1, "Which 3 genres", "The three genres", [
        ("execute_sql_query", "SELECT", "no such table"),
        SCHEMA,
        ("execute_sql_query", "SELECT", "Rock"),
    ]),
    "langsmith/*customers*": (1, "top 5 customers", "The top 5", [
        SCHEMA,
        ("execute_sql_query", "SELECT", "no such table"),
        ("execute_sql_query", "SELECT", "FirstName"),
    ]),
    "mlflow/tr-*": (1, "How many years", "4 years older", [
        *LOOKUPS, ("calculator", "1995 - 1991", "4"), *LOOKUPS,
    ]),
    "otel-genai/helm*": (1, "list all Helm", "two Helm releases installed", HELM),
    "otel-genai/tempo*": (1, "list all helm", "two Helm releases currently", HELM),
    "otlp-openinference/rag*": (1, "meta's revenue", "$40.1", []),
    "otlp-openinference/smol*": (2, "AI trends in 2025", "We have already obtained", [
        ("web_search", "Gartner", "Search Results"),
        ("final_answer", "Task outcome", None),
    ]),
    "provider-requests/anthropic*": (2, "What should I do next?", "San Francisco", WEATHER),
    "provider-requests/chat*": (2, "What should I do next?", "San Francisco", WEATHER),
    "provider-requests/responses*": (2, "What should I do next?", "San Francisco", WEATHER),
    "span-lists/openai*": (1, "stock price for AMZN", "$240.98", [
        ("ask_research_specialist", "AMZN", "Amazon"),
        ("lookup_stock_price", "AMZN", "$240.98"),
        ("ask_math_specialist", "240.98", "To calculate"),
        ("multiply_numbers", '"a": 240', "240000"),
        ("multiply_numbers", '"a": 0', "0"),
    ]),
    "span-lists/pydantic*": (1, "Seattle", "62°F", [("get_weather", "Seattle", "light rain")]),
    "span-lists/smol*": (1, "population of Tokyo?", "14 million", [
        ("web_search", '{"query": "population of Tokyo"}', "Search Results"),
        ("final_answer", '{"answer": "The population', "14 million"),
    ]),
}  # fmt: skip


def load(pattern):
    [path] = DATA.glob(pattern)
    return read_recordings(Source.at(path)), path.read_bytes()


@pytest.mark.parametrize("pattern", EXPECTED)
def test_a_real_trace_has_its_turns_and_each_call_once(pattern):
    turns, question, answer, calls = EXPECTED[pattern]
    [recording], _ = load(f"formats/{pattern}")
    trajectory = recording.trajectory
    asked = [step.text for step in trajectory.steps if step.kind is Kind.USER]
    assert (len(asked), sum(question in text for text in asked), recording.gaps) == (turns, 1, ())
    assert answer in trajectory.answer
    for step, (name, given, result) in zip(trajectory.tool_calls, calls, strict=True):
        assert step.name == name
        assert given in json.dumps(step.arguments)
        assert step.result is None if result is None else result in step.result


def test_sub_agents_and_retrievals_of_real_traces_are_kept():
    [team], _ = load("formats/span-lists/openai*")
    actors = [step.actor for step in team.trajectory.tool_calls]
    assert actors == ["", "research_specialist", "", "math_specialist", "math_specialist"]
    [rag], _ = load("formats/otlp-openinference/rag*")
    assert [len(s.documents) for s in rag.trajectory.steps if s.kind is Kind.RETRIEVAL] == [3]


def test_responses_rollouts_keep_their_calls_and_rewards():
    recordings, data = load("formats/openai-responses/*.gz")
    rollouts = map(json.loads, gzip.decompress(data).splitlines())
    for rollout, recording in zip(rollouts, recordings, strict=True):
        output = rollout["response"]["output"]
        results = {i["call_id"]: i["output"] for i in output if i["type"] == "function_call_output"}
        assert [(s.name, s.arguments, s.result) for s in recording.trajectory.tool_calls] == [
            (item["name"], json.loads(item["arguments"]), results.get(item["call_id"]))
            for item in output
            if item["type"] == "function_call"
        ]
        assert recording.outcome == rollout["reward"]


def assert_same_messages(steps, messages):
    spoken = [
        (at, m["role"], m["content"].strip())
        for at, m in enumerate(messages)
        if m["role"] != "tool" and (m["content"] or "").strip()
    ]
    turns = (Kind.SYSTEM, Kind.USER, Kind.ASSISTANT)
    assert [
        (s.message, s.kind, s.text) for s in steps if s.kind in turns and s.message is not None
    ] == spoken
    made = [
        (at, "user" if message["role"] == "user" else "", call.get("function", call))
        for at, message in enumerate(messages)
        for call in message.get("tool_calls") or []
    ]
    results = [(at, m["content"]) for at, m in enumerate(messages) if m["role"] == "tool"]
    calls = [step for step in steps if step.kind is Kind.TOOL_CALL]
    for step, (at, actor, call), result in zip(calls, made, results, strict=True):
        given = call["arguments"]
        assert (step.message, step.actor, step.name) == (at, actor, call["name"])
        assert step.arguments == (json.loads(given) if isinstance(given, str) else given)
        assert (step.result_message, step.result) == result


@pytest.mark.parametrize("trial", range(4))
def test_tau_bench_runs_keep_their_messages_outcome_and_expected_actions(trial):
    recordings, data = load(f"runs/tau-bench/*trial-{trial}*")
    for run, recording in zip(json.loads(gzip.decompress(data)), recordings, strict=True):
        assert_same_messages(recording.trajectory.steps, run["traj"])
        assert (recording.case, recording.outcome) == (str(run["task_id"]), run["reward"])
        actions = [(a["name"], a["kwargs"]) for a in run["info"]["task"]["actions"]]
        assert [(c["name"], c["arguments"]) for c in recording.expected_calls] == actions


@pytest.mark.parametrize("model", ["gpt-4.1", "gpt-4.1-sft"])
@pytest.mark.parametrize("domain", ["airline", "telecom"])
def test_tau2_bench_runs_say_who_made_each_call(domain, model):
    recordings, data = load(f"runs/tau2-bench/{domain}.{model}.json.gz")
    runs = json.loads(gzip.decompress(data))["simulations"]
    for run, recording in zip(runs, recordings, strict=True):
        steps = recording.trajectory.steps
        assert_same_messages(steps, run["messages"])
        assert (recording.case, recording.outcome) == (run["task_id"], run["reward_info"]["reward"])
        failed = [at for at, message in enumerate(run["messages"]) if message.get("error")]
        assert [step.result_message for step in steps if step.is_error] == failed

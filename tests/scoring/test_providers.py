"""The direct call path, held to what LiteLLM's `acompletion` sends."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from types import SimpleNamespace

import pytest

from evaluations.scoring import catalogue, client, prompts, providers
from evaluations.scoring.replies import read_reply
from evaluations.scoring.specs import JudgeSpec
from evaluations.work.calls import Paused
from evaluations.work.http import open_http
from tests.support.server import Reply, error, free_port
from tests.support.world import KEY, RUBRIC

MESSAGES = [{"role": "system", "content": "Judge."}, {"role": "user", "content": "é worth 8"}]


def line_to(server, model, reply_format="schema", key=KEY, **sampling):
    judge = JudgeSpec(model, "", 1, reply_format, {"api_base": server.url}, sampling)
    return providers.Line(judge, prompts.response_format(judge, RUBRIC), key, 10)


def send(line):
    async def once():
        async with await open_http() as http:
            return await line.send(http, MESSAGES)

    return asyncio.run(once())


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("openai/local-model", {"temperature": 0.3, "top_p": 0.9, "seed": 1}),
        ("openai/org/local-model", {"reply_format": "text"}),
        ("openai/gpt-4o-2024-08-06", {"temperature": 0, "reply_format": "json"}),
        ("openai/gpt-5", {"reasoning_effort": "low"}),
        ("openai/o3", {}),
    ],
)
def test_both_paths_send_the_same_request(judges, model, options):
    line = line_to(judges, model, max_tokens=8192, **options)
    replies = [send(line), asyncio.run(line.send_by_acompletion(MESSAGES))]

    direct, reference = judges.requests
    assert (direct.path, direct.body) == (reference.path, reference.body)
    assert direct.headers["authorization"] == reference.headers["authorization"]
    assert {
        k: v for k, v in direct.body.items() if k not in ("model", "messages")
    } == line.parameters
    assert [read_reply(reply, RUBRIC).scores for reply in replies] == [{"quality": 8}] * 2


def test_a_judge_is_reached_through_the_https_proxy(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy, ThreadPoolExecutor() as pool:
        for name in ("HTTPS_PROXY", "https_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        judge = f"127.0.0.1:{free_port()}"
        pool.submit(send, line_to(SimpleNamespace(url=f"https://{judge}/v1"), "openai/m"))
        proxy.settimeout(30)
        with proxy.accept()[0] as tunnel:
            assert tunnel.recv(100).startswith(f"CONNECT {judge} ".encode())
            tunnel.sendall(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")


def test_another_providers_protocol_goes_through_litellm(judges):
    text = {"type": "text", "text": '{"scores": {"quality": 6}}'}
    message = {"id": "m", "type": "message", "role": "assistant", "model": "x", "content": [text]}
    usage = {"input_tokens": 5, "output_tokens": 2}
    judges.respond = lambda _: Reply(message | {"stop_reason": "end_turn", "usage": usage})

    response = send(line_to(judges, "anthropic/some-model", "text", max_tokens=100))

    assert read_reply(response, RUBRIC).scores == {"quality": 6}
    assert judges.requests[0].headers["x-api-key"] == KEY


@pytest.mark.parametrize("model", ["openai/m", "hosted_vllm/m", "anthropic/m"])
@pytest.mark.parametrize(("status", "fault"), [(401, "KEY"), (429, "RATE_LIMIT"), (503, "SERVER")])
def test_errors_are_told_apart_tried_once_and_hold_no_key(judges, model, status, fault):
    judges.respond = lambda _: error(status, f"Key {KEY} failed.", Retry_After=7)
    response = send(line_to(judges, model, "text"))
    assert read_reply(response, RUBRIC).fault.name == fault
    assert (response.wait_seconds, len(judges.requests)) == (7, 1)
    assert KEY not in repr(response)


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_providers_key_is_not_sent_to_somebody_elses_endpoint(judges, monkeypatch, provider):
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "sk-the-real-one")
    send(line_to(judges, f"{provider}/m", "text", key=None))
    assert "sk-the-real-one" not in repr(judges.requests[0].headers)


def test_a_setting_that_the_model_rejects_is_never_dropped(judges):
    with pytest.raises(providers.Misconfigured, match="seed"):
        line_to(judges, "anthropic/some-model", "text", seed=1)


def test_the_catalogue_is_litellms_own():
    entry = providers.library().model_cost["gpt-4o"]
    assert catalogue.qualified("gpt-4o") == "openai/gpt-4o"
    assert catalogue.prices("openai/gpt-4o").cost(1, 0) == Decimal(
        str(entry["input_cost_per_token"])
    )
    assert catalogue.context_tokens("openai/gpt-4o") == entry["max_input_tokens"]
    assert catalogue.prices("openai/unheard-of") is None


def test_a_key_that_litellm_finds_for_itself_is_struck_from_errors(judges, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "found-in-the-environment")
    judges.respond = lambda _: error(401, "found-in-the-environment is wrong.")
    assert "[key] is wrong" in send(line_to(judges, "anthropic/m", "text", key=None)).body


def test_an_endpoint_set_after_a_judge_was_defined_is_neither_obeyed_nor_ignored(
    judges, monkeypatch
):
    monkeypatch.setenv("OPENAI_BASE_URL", judges.url)
    with pytest.raises(Paused, match="OPENAI_BASE_URL names another"):
        client.ModelJudge("plain", JudgeSpec("openai/m"), RUBRIC, client.Access())

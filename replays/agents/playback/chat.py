"""Agents that speak chat completions: a model with a prompt and tools, or an endpoint."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from evaluations.evidence.files import as_text
from evaluations.evidence.readers.values import items, mapping, read_arguments
from evaluations.evidence.trajectory import Tool
from evaluations.scoring import providers
from evaluations.scoring.client import printable
from evaluations.scoring.replies import first_choice, spoken_text
from evaluations.scoring.specs import JudgeSpec
from evaluations.work.http import Response, post_json
from replays.agents.playback.allowance import MAX_REPLY_TOKENS, Allowance
from replays.agents.playback.script import Message
from replays.agents.playback.turns import AgentFailed, Obstacle, Turn

if TYPE_CHECKING:
    import aiohttp

    from replays.agents.playback.mcp_server import ToolServer

TRIES = 4
FIRST_BACKOFF_SECONDS = 0.5
TOOLS_HEADER = "X-Rejudge-MCP-URL"
CLOCK_HEADER = "X-Rejudge-Now"

type Send = Callable[[list[Message]], Awaitable[Response]]


class ModelAgent:
    """Rejudge runs the loop. With no prompt or tools of its own, it has the recording's."""

    def __init__(
        self,
        http: aiohttp.ClientSession,
        model: JudgeSpec,
        key: str | None,
        prompt: str | None = None,
        tools: Sequence[Tool] = (),
        allowance: Allowance | None = None,
    ) -> None:
        if allowance:
            model = replace(model, sampling={"max_tokens": MAX_REPLY_TOKENS} | model.sampling)
        self._http, self._model, self._key, self._allowance = http, model, key, allowance
        self.prompt, self._tools = prompt, tools
        providers.warm_up()  # now, so that no turn's clock runs meanwhile

    async def play(self, turn: Turn, seconds: float) -> None:
        turn.model, turn.tools = self._model.model, self._tools or turn.tools
        model = replace(self._model, sampling=self._model.sampling | _offered(turn))
        try:
            line = providers.Line(model, None, self._key, seconds)
        except providers.Misconfigured as error:
            raise Obstacle(f"{model.model} cannot be called: {error}") from error

        def send(messages: list[Message]) -> Awaitable[Response]:
            call = partial(line.send, self._http, messages)
            if self._allowance:
                return self._allowance.spend(model.model, [messages, model.sampling], call)
            return call()

        prompt = turn.recorded_prompt if self.prompt is None else self.prompt
        await _converse(turn, prompt, send, seconds, errors_are=Obstacle)


class EndpointAgent:
    """It may ask for tool calls in its replies, or make them itself at the MCP address sent."""

    def __init__(
        self,
        http: aiohttp.ClientSession,
        url: str,
        key: str | None = None,
        model: str = "agent",
        prompt: str | None = None,
        tool_server: ToolServer | None = None,
    ) -> None:
        self._http, self._key, self._model = http, key, model
        self._url = f"{url.rstrip('/').removesuffix('/chat/completions')}/chat/completions"
        self.prompt, self._tool_server = prompt, tool_server

    async def play(self, turn: Turn, seconds: float) -> None:
        server = self._tool_server
        serving: AbstractAsyncContextManager[str | None] = (
            server.serving(turn) if server and turn.player else nullcontext()
        )
        async with serving as tools_url:
            optional = {
                "Authorization": self._key and f"Bearer {self._key}",
                TOOLS_HEADER: tools_url,
                CLOCK_HEADER: turn.now,
            }
            headers = {name: value for name, value in optional.items() if value}

            def send(messages: list[Message]) -> Awaitable[Response]:
                body = {"model": self._model, "messages": messages, **_offered(turn)}
                return post_json(
                    self._http, self._url, body, headers, timeout=seconds + 1, secret=self._key
                )

            await _converse(turn, self.prompt, send, seconds, errors_are=AgentFailed)


def _offered(turn: Turn) -> dict[str, Any]:
    tools = [{"type": "function", "function": schema} for schema in turn.tool_schemas]
    return {"tools": tools} if tools else {}


async def _converse(
    turn: Turn, prompt: str | None, send: Send, seconds: float, *, errors_are: type[Exception]
) -> None:
    messages = [*([{"role": "system", "content": prompt}] if prompt else []), *turn.messages]
    deadline = asyncio.get_running_loop().time() + seconds
    while not turn.is_cut_short:
        async with asyncio.timeout_at(deadline):
            message = await _reply(turn, partial(send, messages), deadline, errors_are)
        turn.say(spoken_text(message))
        if not (calls := items(message.get("tool_calls"))):
            return
        messages.append(message)
        for call in map(mapping, calls):
            function = mapping(call.get("function"))
            arguments = read_arguments(function.get("arguments"))
            result = turn.call(as_text(function.get("name")), arguments).result
            messages.append({"role": "tool", "tool_call_id": call.get("id"), "content": result})


async def _reply(
    turn: Turn, ask: Callable[[], Awaitable[Response]], deadline: float, errors_are: type[Exception]
) -> Message:
    for attempt in range(1, TRIES + 1):
        calls_so_far = len(turn.done)
        response = await ask()
        if response.status == 200 and (message := mapping(first_choice(response).get("message"))):
            return message
        may_pass = response.status in (0, 429) or response.status >= 500
        # An endpoint that has already called tools would call them all again.
        if attempt == TRIES or not may_pass or len(turn.done) > calls_so_far:
            break
        wait = max(response.wait_seconds, FIRST_BACKOFF_SECONDS * 2 ** (attempt - 1))
        # Running out of time while waiting would count as the agent's own failure.
        if asyncio.get_running_loop().time() + wait >= deadline:
            break
        await asyncio.sleep(wait)
    if turn.is_cut_short:
        return {}
    said = f"HTTP {response.status}" if response.status else "No response"
    is_out_of_reach = response.status in (0, 401, 403, 404, 429)
    raise (Obstacle if is_out_of_reach else errors_are)(f"{said}: {printable(response.body, 200)}")

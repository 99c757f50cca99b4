"""The options with which commands name an agent, and the running of it.

What plays it is imported late: that is slow, and a gate on two files needs none of it.
"""

import contextlib
import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
lazy import asyncio

lazy from rich.console import Console
lazy from rich.progress import Progress

from evaluations.errors import Refused
from evaluations.evidence.files import Source
from evaluations.evidence.readers.tools import read_tools
from evaluations.evidence.trajectory import Recording
from evaluations.scoring.layers.rules import Rules
from evaluations.scoring.specs import JudgeSpec, plain_url
from replays.agents.playback.notes import read_stubs
lazy from evaluations.scoring import catalogue
lazy from evaluations.work.http import open_http
lazy from replays.agents.playback import callables, chat
lazy from replays.agents.playback.mcp_server import ToolServer
lazy from replays.agents.playback.player import Playback, library_of
lazy from replays.agents.playback.turns import Agent


def add_agent_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("an agent that is a callable or an endpoint")
    group.add_argument("--agent", metavar="MODULE:NAME", help="a Python callable")
    group.add_argument("--python", metavar="PATH", help="its interpreter (default: your project's)")
    group.add_argument("--endpoint", metavar="URL", help="an OpenAI-compatible agent")
    group.add_argument("--mcp", action="store_true", help="tell it where its tools are, over MCP")
    add_model_arguments(parser)
    add_playback_arguments(parser)


def add_model_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("an agent that is a model")
    group.add_argument("--model", help="a LiteLLM model id, or the name to send to an endpoint")
    group.add_argument("--prompt", type=Path, metavar="FILE", help="its system prompt")
    group.add_argument("--api-base", metavar="URL", help="where it is served")
    group.add_argument("--api-key-env", metavar="NAME", help="the variable that holds its key")


def add_playback_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("running it")
    group.add_argument("--concurrency", type=count, default=4, metavar="N", help="default: 4")
    group.add_argument(
        "--timeout", type=count, default=120, metavar="SECONDS", help="for a turn (default: 120)"
    )
    group.add_argument("--trials", type=count, default=1, metavar="N", help="plays of a recording")
    group.add_argument("--stubs", type=Path, metavar="FILE", help="results for unrecorded calls")


def run_agent(
    options: Namespace, recordings: Sequence[Recording], rules: Rules, *, live: bool = False
) -> list[Recording]:
    trials, console = 1 if live else options.trials, Console(stderr=True)

    async def run(bar: Progress) -> list[Recording]:
        task = bar.add_task("Playing", total=len(recordings) * trials)
        async with _agent(options) as agent:
            return await playback_from(options, agent, recordings, rules).play_all(
                recordings, trials=trials, live=live, on_played=lambda: bar.advance(task)
            )

    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        return asyncio.run(run(bar))


def playback_from(
    options: Namespace, agent: Agent, cases: Sequence[Recording], rules: Rules
) -> Playback:
    stubs = read_stubs(Source.at(options.stubs)) if options.stubs else []
    library = library_of(cases, rules)
    return Playback(agent, rules, stubs, library, options.concurrency, options.timeout)


def model_from(options: Namespace, name: str) -> tuple[JudgeSpec, str | None]:
    """The model, and the key that may be sent to it."""
    model, key = catalogue.qualified(name), _key(options)
    if model is None:
        raise Refused(f'Name the provider too, as in "openai/{name}".')
    endpoint = {"api_base": plain_url(options.api_base)} if options.api_base else {}
    if model.startswith("openai/") and not (key or endpoint):
        key = os.environ.get("OPENAI_API_KEY")
    return JudgeSpec(model, endpoint=endpoint), key


def count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) <= 3600:
        raise ArgumentTypeError("give a whole number from 1 to 3600")
    return int(text)


@contextlib.asynccontextmanager
async def _agent(options: Namespace) -> AsyncIterator[Agent]:
    if bool(options.agent) == bool(options.endpoint or options.model):
        raise Refused("Name one agent: --agent MODULE:NAME, --endpoint URL or --model MODEL.")
    prompt = options.prompt and Source.at(options.prompt).text()
    async with contextlib.AsyncExitStack() as stack:
        tool_server = ToolServer()
        stack.push_async_callback(tool_server.close)
        if options.agent:
            python = options.python or callables.operators_python()
            agent = callables.CallableAgent(options.agent, python, tool_server)
            stack.push_async_callback(agent.close)
            yield agent
            return
        http = await stack.enter_async_context(await open_http())
        if options.endpoint:
            url, name = plain_url(options.endpoint), options.model or "agent"
            over_mcp = tool_server if options.mcp else None
            yield chat.EndpointAgent(http, url, _key(options), name, prompt, over_mcp)
        else:
            tools = read_tools(Source.at(options.tools)) if options.tools else ()
            yield chat.ModelAgent(http, *model_from(options, options.model), prompt, tools)


def _key(options: Namespace) -> str | None:
    if not options.api_key_env:
        return None
    if key := os.environ.get(options.api_key_env, "").strip():
        return key
    raise Refused(f"The environment variable {options.api_key_env} is not set.")

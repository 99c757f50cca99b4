"""The options with which `play`, `answer` and `gate` name an agent, and the running of it."""

import contextlib
import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from evaluations.errors import Refused
from evaluations.evidence.files import Source
from evaluations.evidence.readers.tools import read_tools
from evaluations.evidence.trajectory import Recording
from evaluations.scoring.layers.rules import Rules
from replays.agents.playback.notes import Stub, read_stubs

if TYPE_CHECKING:
    from replays.agents.playback.turns import Agent


def add_agent_arguments(parser: ArgumentParser, *, playback: bool = True) -> None:
    group = parser.add_argument_group("the agent: a callable, an endpoint or a model")
    group.add_argument("--agent", metavar="MODULE:NAME", help="a Python callable")
    group.add_argument("--python", metavar="PATH", help="its interpreter (default: your project's)")
    group.add_argument("--endpoint", metavar="URL", help="an OpenAI-compatible agent")
    group.add_argument("--model", help="a LiteLLM model id, or the name to send to --endpoint")
    group.add_argument("--api-base", metavar="URL", help="where --model is served")
    group.add_argument("--api-key-env", metavar="NAME", help="the variable that holds its key")
    group.add_argument("--prompt", type=Path, metavar="FILE", help="its system prompt")
    group.add_argument("--concurrency", type=_count, default=4, metavar="N", help="default: 4")
    group.add_argument(
        "--timeout", type=_count, default=120, metavar="SECONDS", help="for a turn (default: 120)"
    )
    if playback:
        group.add_argument("--trials", type=_count, default=1, metavar="N", help="plays of a case")
        group.add_argument(
            "--stubs", type=Path, metavar="FILE", help="results for unrecorded calls"
        )
        group.add_argument(
            "--mcp", action="store_true", help="tell --endpoint where to find the tools over MCP"
        )


def run_agent(
    options: Namespace, recordings: Sequence[Recording], rules: Rules, *, live: bool = False
) -> list[Recording]:
    # These are slow to import, and a gate on two files needs none of them.
    import asyncio

    from rich.console import Console
    from rich.progress import Progress

    from replays.agents.playback.player import Playback, library_of

    trials = 1 if live else options.trials
    stubs: Sequence[Stub] = (
        () if live or not options.stubs else read_stubs(Source.at(options.stubs))
    )
    console = Console(stderr=True)

    async def run(bar: Progress) -> list[Recording]:
        task = bar.add_task("Playing", total=len(recordings) * trials)
        async with _agent(options) as agent:
            library = library_of(recordings, rules)
            playback = Playback(agent, rules, stubs, library, options.concurrency, options.timeout)
            return await playback.play_all(
                recordings, trials=trials, live=live, on_played=lambda: bar.advance(task)
            )

    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        return asyncio.run(run(bar))


@contextlib.asynccontextmanager
async def _agent(options: Namespace) -> AsyncIterator["Agent"]:
    from evaluations.scoring import catalogue
    from evaluations.scoring.specs import JudgeSpec, plain_url
    from evaluations.work.http import open_http
    from replays.agents.playback import callables, chat
    from replays.agents.playback.mcp_server import ToolServer

    if bool(options.agent) == bool(options.endpoint or options.model):
        raise Refused("Name one agent: --agent MODULE:NAME, --endpoint URL or --model MODEL.")
    key = options.api_key_env and os.environ.get(options.api_key_env, "").strip()
    if options.api_key_env and not key:
        raise Refused(f"The environment variable {options.api_key_env} is not set.")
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
            over_mcp = tool_server if getattr(options, "mcp", False) else None
            url, name = plain_url(options.endpoint), options.model or "agent"
            yield chat.EndpointAgent(http, url, key, name, prompt, over_mcp)
            return
        model = catalogue.qualified(options.model)
        if model is None:
            raise Refused(f'Name the provider too, as in "openai/{options.model}".')
        endpoint = {"api_base": plain_url(options.api_base)} if options.api_base else {}
        if model.startswith("openai/") and not (key or endpoint):
            key = os.environ.get("OPENAI_API_KEY")
        tools = read_tools(Source.at(options.tools)) if options.tools else ()
        yield chat.ModelAgent(http, JudgeSpec(model, endpoint=endpoint), key, prompt, tools)


def _count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) <= 3600:
        raise ArgumentTypeError("give a whole number from 1 to 3600")
    return int(text)

"""An agent that is a Python callable. It runs on the operator's machine, never on the server."""

import asyncio
import contextlib
import json
import os
import shutil
import signal
from asyncio.subprocess import PIPE, Process
from pathlib import Path
from typing import Any

from evaluations.errors import Refused
from evaluations.evidence.files import as_text
from evaluations.evidence.trajectory import Kind, Step
from replays.agents.playback.mcp_server import ToolServer
from replays.agents.playback.tape import Answer
from replays.agents.playback.turns import AgentFailed, Turn

IMPORT_SECONDS = 120
MAX_MESSAGE_BYTES = 64 * 2**20
_RUNNER = Path(__file__).with_name("runner.py")


def operators_python() -> str:
    """The active virtual environment's, or the project's, or whichever is on the PATH."""
    environments = [os.environ.get("VIRTUAL_ENV"), os.environ.get("CONDA_PREFIX"), ".venv"]
    candidates = [f"{folder}/bin/python" for folder in environments if folder]
    return next(filter(None, map(shutil.which, candidates)), "python3")


class CallableAgent:
    """Each concurrent turn has a process, which is used again unless it hung or died."""

    prompt: str | None = None

    def __init__(self, target: str, python: str, tool_server: ToolServer) -> None:
        if ":" not in target:
            raise Refused(f'Name the callable as "module:function", not {target!r}.')
        self._target, self._python, self._tool_server = target, python, tool_server
        self._idle: list[Process] = []

    async def play(self, turn: Turn, seconds: float) -> None:
        process = self._idle.pop() if self._idle else await self._start()
        try:
            async with asyncio.timeout(seconds):
                ending = await self._attend(process, turn)
        except BaseException:
            await _end(process)
            raise
        self._idle.append(process)
        if "crash" in ending and not turn.is_cut_short:
            raise AgentFailed(f"It crashed: {ending['crash']}")
        turn.say(ending.get("reply") or "")

    async def close(self) -> None:
        await asyncio.gather(*map(_end, self._idle))

    async def _start(self) -> Process:
        try:
            process = await asyncio.create_subprocess_exec(
                *(self._python, _RUNNER, self._target),
                stdin=PIPE,
                stdout=PIPE,
                limit=MAX_MESSAGE_BYTES,
                process_group=0,
            )
        except OSError as error:
            raise Refused(f"Cannot run {self._python}: {error.strerror}.") from error
        try:
            greeting = await asyncio.wait_for(_receive(process), IMPORT_SECONDS)
            if "crash" in greeting:
                raise AgentFailed(greeting["crash"])
        except BaseException as error:
            await _end(process)
            if isinstance(error, AgentFailed | TimeoutError):
                cause = str(error) or f"It took over {IMPORT_SECONDS} seconds."
                raise Refused(f"{self._python} cannot load {self._target}. {cause}") from error
            raise
        return process

    async def _attend(self, process: Process, turn: Turn) -> dict[str, Any]:
        """Answer the callable's requests until it ends its turn."""
        reply: dict[str, Any] = {
            "messages": turn.messages,
            "schemas": turn.tool_schemas,
            "recorded_prompt": turn.recorded_prompt,
            "now": turn.now,
            "is_playback": turn.player is not None,
        }
        async with contextlib.AsyncExitStack() as stack:
            while True:
                assert process.stdin
                process.stdin.write(json.dumps(reply).encode() + b"\n")
                match request := await _receive(process):
                    case {"call": name, "arguments": arguments}:
                        answer = turn.call(str(name), arguments)
                        reply = {"result": answer.result, "is_error": answer.step.is_error}
                    case {"made": name, "arguments": arguments, "is_error": is_error}:
                        result = as_text(request["result"])
                        made = Step(Kind.TOOL_CALL, "", str(name), arguments, result, is_error)
                        turn.keep(Answer(made))
                        reply = {}
                    case {"mcp": True}:
                        serving = self._tool_server.serving(turn)
                        reply = {"url": await stack.enter_async_context(serving)}
                    case _:
                        return request


async def _receive(process: Process) -> dict[str, Any]:
    assert process.stdout
    try:
        line = await process.stdout.readline()
    except ValueError as error:
        raise AgentFailed(f"It sent over {MAX_MESSAGE_BYTES >> 20} MiB at once.") from error
    if not line.endswith(b"\n"):
        raise AgentFailed(f"Its process exited with status {await process.wait()}.")
    message: dict[str, Any] = json.loads(line)
    return message


async def _end(process: Process) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    await process.wait()

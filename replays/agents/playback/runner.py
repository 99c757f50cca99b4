"""Runs an operator's callable in the operator's own interpreter: `runner.py MODULE:NAME`.

It uses the standard library alone and runs on Python 3.9, so their packages and ours need not
agree. It speaks JSON lines with `callables.py` on its standard streams.
"""

from __future__ import annotations

import asyncio
import functools
import importlib
import inspect
import json
import os
import sys
import threading
import traceback
from collections.abc import Callable
from datetime import datetime, timezone
from pathlib import Path
from typing import Any


class ToolError(Exception):
    """The recorded call failed. The message is what the tool said."""


class NotRecorded(BaseException):
    """Ends the turn. It is no `Exception`, so that frameworks do not hand it to the model."""


class Channel:
    def __init__(self) -> None:
        self._input = os.fdopen(os.dup(0), encoding="utf-8")
        self._output = os.fdopen(os.dup(1), "w", encoding="utf-8")
        self._lock = threading.Lock()
        # The agent may print or read, and must not do so on our streams.
        os.dup2(2, 1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def ask(self, **message: Any) -> Any:
        with self._lock:  # frameworks call tools from several threads
            print(json.dumps(message, default=_plain), file=self._output, flush=True)
            line = self._input.readline()
        if not line:
            os._exit(0)
        return json.loads(line)


class Tools:
    """The second argument of the callable."""

    ToolError = ToolError

    def __init__(self, channel: Channel, turn: dict[str, Any]) -> None:
        self._channel = channel
        self.is_playback: bool = turn["is_playback"]
        self.schemas: list[dict[str, Any]] = turn["schemas"]
        self.recorded_prompt: str = turn["recorded_prompt"]
        self.now = datetime.now(timezone.utc)
        if turn["now"]:
            self.now = datetime.fromisoformat(turn["now"])

    @property
    def mcp_url(self) -> str:
        return str(self._channel.ask(mcp=True)["url"])

    def call(self, name: str, /, **arguments: Any) -> str:
        """The recorded result of this call, as text."""
        answer = self._channel.ask(call=name, arguments=arguments)
        if answer["result"] is None:
            raise NotRecorded(name)
        if answer["is_error"]:
            raise ToolError(answer["result"])
        return str(answer["result"])

    def wrap(self, function: Callable[..., Any], name: str | None = None) -> Callable[..., Any]:
        """In playback, `function` never runs. Otherwise it does, and the call is kept."""
        name, signature = name or function.__name__, inspect.signature(function)
        returns_text = signature.return_annotation in (str, "str")

        def named(positional: Any, keywords: Any) -> dict[str, Any]:
            arguments = dict(signature.bind(*positional, **keywords).arguments)
            for parameter in signature.parameters.values():
                if parameter.kind is parameter.VAR_KEYWORD:
                    arguments.update(arguments.pop(parameter.name, {}))
            return arguments

        def recorded(arguments: dict[str, Any]) -> Any:
            text = self.call(name, **arguments)
            try:
                return text if returns_text else json.loads(text)
            except ValueError:
                return text

        def keep(arguments: dict[str, Any], result: Any) -> Any:
            failed = isinstance(result, Exception)
            shown = str(result) if failed else result
            self._channel.ask(made=name, arguments=arguments, result=shown, is_error=failed)
            return result

        @functools.wraps(function)
        def wrapper(*positional: Any, **keywords: Any) -> Any:
            arguments = named(positional, keywords)
            if self.is_playback:
                return recorded(arguments)
            try:
                return keep(arguments, function(*positional, **keywords))
            except Exception as error:
                keep(arguments, error)
                raise

        @functools.wraps(function)
        async def async_wrapper(*positional: Any, **keywords: Any) -> Any:
            arguments = named(positional, keywords)
            if self.is_playback:
                return recorded(arguments)
            try:
                return keep(arguments, await function(*positional, **keywords))
            except Exception as error:
                keep(arguments, error)
                raise

        return async_wrapper if inspect.iscoroutinefunction(function) else wrapper


def _plain(value: Any) -> Any:
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)


def _load(target: str) -> Any:
    module, _, name = target.rpartition(":")
    sys.path[0] = str(Path.cwd())
    if module.endswith(".py"):
        sys.path.insert(0, str(Path(module).resolve().parent))
        module = Path(module).stem
    return functools.reduce(getattr, name.split("."), importlib.import_module(module))


def _describe(error: BaseException) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    said = f"{type(error).__name__}: {error}"
    is_theirs = place.filename != __file__ and not place.filename.startswith("<")
    return f"{said} ({Path(place.filename).name}, line {place.lineno})" if is_theirs else said


def main() -> None:
    channel = Channel()
    loop = asyncio.new_event_loop()  # one for every turn, since clients bind themselves to it
    try:
        agent = _load(sys.argv[1])
    except Exception as error:
        channel.ask(crash=_describe(error))
        return
    turn = channel.ask(ready=True)
    while True:
        try:
            reply = agent(turn["messages"], Tools(channel, turn))
            if inspect.isawaitable(reply):
                reply = loop.run_until_complete(reply)
            if not isinstance(reply, (str, type(None))):
                raise TypeError(f"the agent must return its reply as text, not {type(reply)}")
            ending = {"reply": reply}
        except BaseException as error:
            ending = {"crash": _describe(error)}
        turn = channel.ask(**ending)


if __name__ == "__main__":
    main()

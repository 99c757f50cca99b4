"""Recorded tools over MCP: on loopback for each turn of a playback, or on standard streams."""

import asyncio
import contextlib
import secrets
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

lazy import uvicorn
lazy from mcp import types
lazy from mcp.server.lowlevel import Server
lazy from mcp.server.stdio import stdio_server

from replays.agents.playback.tape import NOT_RECORDED
from replays.agents.playback.turns import AgentFailed, Turn


class ToolServer:
    """Starts on first use, since the MCP library takes a second to import."""

    def __init__(self) -> None:
        self._turns: dict[str, Turn] = {}
        self._port = 0
        self._running: tuple[Any, asyncio.Task[None]] | None = None

    @contextlib.asynccontextmanager
    async def serving(self, turn: Turn) -> AsyncIterator[str]:
        """An address that answers for this turn alone, and only while it lasts."""
        if self._running is None:
            self._start()
        token = secrets.token_hex(16)
        self._turns[token] = turn
        try:
            yield f"http://127.0.0.1:{self._port}/mcp/{token}"
        finally:
            del self._turns[token]

    async def close(self) -> None:
        if self._running:
            server, task = self._running
            server.should_exit = True
            await task

    def _start(self) -> None:
        class Embedded(uvicorn.Server):
            @contextlib.contextmanager
            def capture_signals(self) -> Iterator[None]:
                yield  # Ctrl-C is the command's

        tools = _server(lambda context: self._turns[context.request.path_params["token"]])
        app = tools.streamable_http_app(
            streamable_http_path="/mcp/{token}", stateless_http=True, json_response=True
        )
        listener = socket.create_server(("127.0.0.1", 0))
        self._port = listener.getsockname()[1]
        server = Embedded(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
        self._running = server, asyncio.create_task(server.serve([listener]))


async def serve_on_standard_streams(turn: Turn) -> None:
    server = _server(lambda _: turn, stops_at_a_gap=False)
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


def _server(turn_of: Callable[[Any], Turn], *, stops_at_a_gap: bool = True) -> Any:
    async def list_tools(context: Any, parameters: Any) -> types.ListToolsResult:
        tools = [
            types.Tool(name=t["name"], description=t["description"], input_schema=t["parameters"])
            for t in turn_of(context).tool_schemas
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(context: Any, call: types.CallToolRequestParams) -> types.CallToolResult:
        turn, text, is_error = turn_of(context), NOT_RECORDED, True
        # MCP cannot stop the agent, so whatever it tries after an unanswered call is ignored.
        if not (stops_at_a_gap and turn.is_cut_short):
            try:
                answer = turn.call(call.name, call.arguments or {})
                if answer.result is not None:
                    text, is_error = answer.result, answer.step.is_error
            except AgentFailed as failure:
                text = str(failure)
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=is_error)

    return Server("rejudge-recorded-tools", on_list_tools=list_tools, on_call_tool=call_tool)

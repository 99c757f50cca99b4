"""Callables under test. They run in a process of their own."""

import asyncio
import contextlib
import json
import os
import time
from pathlib import Path


def scripted(messages, tools):
    """Does whatever the user's last message lists."""
    print("Noise on standard output must not break the channel.")
    heard = []
    for name, *rest in json.loads(messages[-1]["content"]):
        match name:
            case "hang":
                time.sleep(600)
            case "crash":
                raise ValueError("Something broke")
            case "exit":
                os._exit(7)
            case "loop":
                while True:
                    tools.call("get_status")
            case "now":
                heard.append(tools.now.isoformat())
            case _:
                try:
                    heard.append(tools.call(name, **(rest[0] if rest else {})))
                except tools.ToolError as error:
                    heard.append(f"error: {error}")
    return ", ".join(heard)


async def over_mcp(messages, tools):
    from mcp import Client

    heard = []
    async with Client(await asyncio.to_thread(lambda: tools.mcp_url)) as client:
        for name, *rest in json.loads(messages[-1]["content"]):
            result = await client.call_tool(name, rest[0] if rest else {})
            heard.append("error: " * result.is_error + result.content[0].text)
    return ", ".join(heard)


def with_live_tools(messages, tools):
    def get_status(job: int, **options):
        Path("the-live-tool-ran").touch()
        return {"state": "live"}

    return tools.wrap(get_status)(7, verbose=True)["state"]


_SCRIPTS = {}


def parrot(messages, tools):
    """Repeats the recorded turn that follows this conversation, from the file in SCRIPTS."""
    if not _SCRIPTS:
        _SCRIPTS.update(json.loads(Path(os.environ["SCRIPTS"]).read_text()))
    calls, reply = _SCRIPTS[" ".join(m["content"] for m in messages if m["role"] == "user")]
    for name, arguments in calls:
        with contextlib.suppress(tools.ToolError):
            tools.call(name, **arguments)
    return reply

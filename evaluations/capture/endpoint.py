"""Asking an OpenAI-compatible endpoint one case, and telling its failure from its absence."""

import secrets
import time
from dataclasses import dataclass, field
from typing import Any

from evaluations.capture.addresses import Guard
from evaluations.errors import BadFile, Place
from evaluations.evidence.readers.openai_chat import read_messages
from evaluations.evidence.readers.values import mapping
from evaluations.evidence.trajectory import Trajectory
from evaluations.scoring.client import printable
from evaluations.scoring.replies import first_choice
from evaluations.work.calls import Cause, Context, Paused
from evaluations.work.http import Response, open_http, post_json

TIMEOUT_SECONDS = 180
BACKOFF_SECONDS = 1.0
RATE_LIMIT_TRIES = 6
LONGEST_WAIT_SECONDS = 60
# No part of any suite. An endpoint that answers this is up.
GREETING = "Hello. Are you there?"


@dataclass(frozen=True, slots=True)
class Exchange:
    """One request. With no `trajectory`, `failure` says what came instead."""

    trace_id: str
    latency_ms: int
    status: int
    trajectory: Trajectory | None
    failure: str = ""


@dataclass(frozen=True, slots=True)
class Endpoint:
    url: str
    model: str
    key: str = field(repr=False)
    # Staff have allowed this host, so it need not be public.
    is_allowed: bool

    async def answer(self, question: str, context: Context) -> Exchange:
        """A failure is the agent's own if it comes twice, with the endpoint up after each."""
        for _ in range(2):
            exchange = await self._ask(question, context)
            if exchange.trajectory is not None:
                break
            await context.wait(BACKOFF_SECONDS)
            greeted = await self._ask(GREETING, context)
            if greeted.trajectory is None:
                raise _pause(greeted)
        return exchange

    async def _ask(self, question: str, context: Context) -> Exchange:
        for tries in range(RATE_LIMIT_TRIES):
            # Each request has its own trace, so a failed one's spans are never taken for evidence.
            trace_id, started = secrets.token_hex(16), time.monotonic()
            response = await self._post(question, trace_id)
            exchange = _read(response, trace_id, round((time.monotonic() - started) * 1000))
            if response.status != 429:
                return exchange
            if response.wait_seconds > LONGEST_WAIT_SECONDS:
                break
            await context.wait(max(response.wait_seconds, BACKOFF_SECONDS * 2**tries))
        raise _pause(exchange)

    async def _post(self, question: str, trace_id: str) -> Response:
        body = {"model": self.model, "messages": [{"role": "user", "content": question}]}
        headers = {"traceparent": f"00-{trace_id}-{secrets.token_hex(8)}-01"}
        if self.key:
            headers["Authorization"] = f"Bearer {self.key}"
        guard = Guard()
        # Not the worker's pool, whose open connections to judges were never checked.
        async with await open_http(None if self.is_allowed else guard) as http:
            response = await post_json(
                http, self.url, body, headers, timeout=TIMEOUT_SECONDS, secret=self.key
            )
        if guard.has_refused and not response.status:
            message = (
                "The endpoint is not at a public address. Change it, or ask staff to allow it."
            )
            raise Paused(Cause.SETUP, message)
        return response


def _read(response: Response, trace_id: str, latency_ms: int) -> Exchange:
    body = mapping(response.body)
    choice = first_choice(response)
    trajectory, failure = None, ""
    if response.status == 200 and isinstance(choice.get("message"), dict):
        # Whatever role it claims, this is the agent's turn.
        message = {"content": None} | choice["message"] | {"role": "assistant"}
        try:
            trajectory = read_messages([message], Place("The reply"))
        except BadFile as error:
            failure = printable(str(error), 300)
    else:
        failure = _describe(response.status, mapping(body.get("error")).get("message"), response)
    return Exchange(trace_id, latency_ms, response.status, trajectory, failure)


def _describe(status: int, words: Any, response: Response) -> str:
    if 300 <= status < 400:
        return f"HTTP {status}: a redirect, which is never followed. Give the final address."
    said = printable(words or response.body, 200)
    if status == 200:
        return f"The reply is not a chat completion: {said}"
    return f"HTTP {status}: {said}" if status else said


def _pause(exchange: Exchange) -> Paused:
    if exchange.status in (0, 408, 429) or exchange.status >= 500:
        return Paused(Cause.OUTAGE, f"The endpoint is not answering. {exchange.failure}")
    advice = "Check the endpoint's address, model and key."
    return Paused(Cause.SETUP, f"{advice} {exchange.failure}")

"""What a call may use while a worker runs it. Calls never touch the database."""

import asyncio
import contextlib
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from decimal import Decimal
from enum import StrEnum
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    import aiohttp

_RENEWAL_POLL_SECONDS = 0.05


class Cause(StrEnum):
    """Why a job is paused. The sweeper tries again after an outage or a spent budget."""

    OUTAGE = "outage"
    BUDGET = "budget"
    SETUP = "setup"
    STAFF = "staff"


class Paused(Exception):
    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause


class Halted(Exception):
    """The call gave up before it was answered, because its chunk is being put back."""


@dataclass(frozen=True, slots=True)
class Usage:
    """US dollars where the price is known, and tokens where it is not."""

    cost: Decimal = Decimal(0)
    unpriced_tokens: int = 0

    def __add__(self, other: Self) -> Usage:
        return Usage(self.cost + other.cost, self.unpriced_tokens + other.unpriced_tokens)

    def __mul__(self, times: int) -> Usage:
        return Usage(self.cost * times, self.unpriced_tokens * times)

    def __bool__(self) -> bool:
        return bool(self.cost or self.unpriced_tokens)


@dataclass(slots=True)
class Context:
    http: aiohttp.ClientSession
    halt: asyncio.Event = field(default_factory=asyncio.Event)
    # Calls add to this as they spend, so that one which fails later is still paid for.
    usage: Usage = field(default_factory=Usage)
    # On the monotonic clock. Past it, another worker may have been given these calls.
    leased_until: float = math.inf

    async def wait(self, seconds: float) -> None:
        """Returns only when a request may be sent."""
        if seconds > 0:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.halt.wait(), seconds)
        while time.monotonic() > self.leased_until and not self.halt.is_set():
            await asyncio.sleep(_RENEWAL_POLL_SECONDS)
        if self.halt.is_set():
            raise Halted


type Call = Callable[[Context], Awaitable[object]]

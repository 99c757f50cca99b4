"""A limit on what a command may spend on models. It has no database, and so no monthly budget."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from evaluations.evidence.readers.values import mapping
from evaluations.scoring import catalogue
from evaluations.work.http import Response

# Every call under an allowance is capped at this, so that its greatest cost is known.
MAX_REPLY_TOKENS = 4096


class AllowanceSpent(Exception):
    pass


@dataclass
class Allowance:
    most_tokens: int
    # Counts only models with a known price.
    most_dollars: Decimal
    tokens: int = 0
    dollars: Decimal = Decimal(0)

    async def spend(
        self, model: str, request: Any, send: Callable[[], Awaitable[Response]]
    ) -> Response:
        """Reserve the most that the call can cost, and afterwards keep what it did."""
        most = len(json.dumps(request)), MAX_REPLY_TOKENS
        if self.tokens + sum(most) > self.most_tokens:
            raise AllowanceSpent(f"The next call could pass {self.most_tokens:,} tokens.")
        if self.dollars + _cost(model, most) > self.most_dollars:
            raise AllowanceSpent(f"The next call could pass ${self.most_dollars:,.2f}.")
        self._add(model, most)
        response = await send()
        usage = mapping(mapping(response.body).get("usage"))
        read, written = usage.get("prompt_tokens"), usage.get("completion_tokens")
        if isinstance(read, int) and isinstance(written, int):
            self._add(model, (read - most[0], written - most[1]))
        elif response.status != 200:
            self._add(model, (-most[0], -most[1]))
        return response

    def _add(self, model: str, tokens: tuple[int, int]) -> None:
        self.tokens += sum(tokens)
        self.dollars += _cost(model, tokens)


def _cost(model: str, tokens: tuple[int, int]) -> Decimal:
    prices = catalogue.prices(model)
    return prices.cost(*tokens) if prices else Decimal(0)

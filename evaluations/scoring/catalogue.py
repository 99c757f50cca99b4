"""What LiteLLM's model table says of a model, read without the seconds that importing it takes."""

import json
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

_TABLE = "litellm/model_prices_and_context_window_backup.json"
MILLION = 1_000_000


@dataclass(frozen=True, slots=True)
class Prices:
    """US dollars per million tokens."""

    input: Decimal
    output: Decimal

    def cost(self, input_tokens: int, output_tokens: int) -> Decimal:
        return (self.input * input_tokens + self.output * output_tokens) / MILLION


def qualified(model: str) -> str | None:
    """The id with its provider in front, or None if the provider cannot be told."""
    if "/" in model:
        return model
    provider: str = _table().get(model, {}).get("litellm_provider", "")
    # The table tells apart routes within a provider, as in "vertex_ai-language-models".
    provider = provider.partition("-")[0].removesuffix("_converse")
    return f"{provider}/{model}" if provider else None


def prices(model: str) -> Prices | None:
    entry = _entry(model)
    per_token = [entry.get(f"{side}_cost_per_token") for side in ("input", "output")]
    if None in per_token:
        return None
    return Prices(*(Decimal(str(price)) * MILLION for price in per_token))


def context_tokens(model: str) -> int | None:
    return _entry(model).get("max_input_tokens")


def retirement(model: str) -> date | None:
    day = _entry(model).get("deprecation_date")
    return date.fromisoformat(day) if day else None


def speaks_chat(model: str) -> bool:
    return bool(_entry(model).get("mode", "chat") == "chat")


def _entry(model: str) -> dict[str, Any]:
    provider, _, name = model.partition("/")
    bare = _table().get(name, {})
    return _table().get(model) or (
        bare if bare.get("litellm_provider", "").startswith(provider) else {}
    )


@cache
def _table() -> dict[str, dict[str, Any]]:
    table: dict[str, dict[str, Any]] = json.loads(
        Path(str(distribution("litellm").locate_file(_TABLE))).read_bytes()
    )
    return table

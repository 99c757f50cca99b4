"""Rubrics, judges and panels as values. Each `document` is exactly what is hashed.

Names, keys and limits are in none of them: renaming a judge does not make it another instrument.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from evaluations.errors import Refused
from evaluations.ledger import canonical

BUILT_IN = "builtin"
DEFAULT_TRIM = 0.2
JUDGES_TO_CERTIFY = 3
_DATED = re.compile(r"20\d\d-?[01]\d-?[0-3]\d|[-@][01]\d[0-3]\d$|-00\d$")


@dataclass(frozen=True, slots=True)
class Dimension:
    name: str
    weight: float
    description: str = ""
    # "name@version" of the check that scores it. Empty where judges do.
    check: str = ""


@dataclass(frozen=True, slots=True)
class RubricSpec:
    low: float
    high: float
    dimensions: tuple[Dimension, ...]
    # The document of the rules that the six layers' checks apply.
    rules: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> Self:
        low, high = document["scale"]
        dimensions = tuple(Dimension(**item) for item in document["dimensions"])
        return cls(low, high, dimensions, document.get("rules", {}))

    def document(self) -> dict[str, Any]:
        dimensions = [asdict(dimension) for dimension in self.dimensions]
        rules = {"rules": self.rules} if self.rules else {}
        return {"scale": [self.low, self.high], "dimensions": dimensions, **rules}

    @property
    def judged(self) -> list[Dimension]:
        return [dimension for dimension in self.dimensions if not dimension.check]

    @property
    def checked(self) -> list[Dimension]:
        return [dimension for dimension in self.dimensions if dimension.check]


@dataclass(frozen=True, slots=True)
class JudgeSpec:
    # A LiteLLM model id, or "builtin/" and a check.
    model: str
    prompt: str = ""
    # The version of the code that lays a case out for the judge.
    layout: int = 1
    reply_format: Literal["schema", "json", "text"] = "schema"
    # Any of api_base, api_version, aws_region_name, vertex_location.
    endpoint: dict[str, str] = field(default_factory=dict)
    # Any of temperature, top_p, seed, max_tokens, reasoning_effort.
    sampling: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> Self:
        return cls(**document)

    def document(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def digest(self) -> str:
        return canonical.digest(self.document())

    @property
    def provider(self) -> str:
        return self.model.partition("/")[0]

    @property
    def model_name(self) -> str:
        return self.model.partition("/")[2]

    @property
    def host(self) -> str:
        """Who answers the call. Judges with one host share its limits."""
        return urlsplit(self.endpoint.get("api_base", "")).netloc or self.provider

    @property
    def is_built_in(self) -> bool:
        return self.provider == BUILT_IN

    @property
    def is_floating(self) -> bool:
        """The model id names no dated snapshot, so the provider may change what it serves."""
        return not self.is_built_in and not _DATED.search(self.model)


@dataclass(frozen=True, slots=True)
class PanelSpec:
    # The judges' digests, sorted.
    judges: tuple[str, ...]
    trim: float
    # How many valid judgments a case needs.
    quorum: int

    @classmethod
    def seating(
        cls, name: str, seats: Sequence[tuple[str, str]], trim: float, quorum: int | None
    ) -> Self:
        """Each seat is a judge's name and digest. The quorum is a majority unless given."""
        names: dict[str, str] = {}
        for judge, digest in seats:
            if digest in names:
                raise Refused(
                    f"panel {name} seats one instrument twice, as {names[digest]} and {judge}. "
                    "Give them different models, prompts or seeds."
                )
            names[digest] = judge
        majority = len(seats) // 2 + 1 if seats else 0
        if quorum is not None and not majority <= quorum <= len(seats):
            raise Refused(f"panel {name} needs a quorum from {majority} to {len(seats)}.")
        return cls(tuple(sorted(names)), trim, quorum or majority)

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> Self:
        return cls(tuple(document["judges"]), document["trim"], document["quorum"])

    def document(self) -> dict[str, Any]:
        return {"judges": list(self.judges), "trim": self.trim, "quorum": self.quorum}


def endpoint_variable(judge: JudgeSpec) -> str | None:
    """The environment variable, if any, that gives an endpoint to a judge that names none."""
    if judge.is_built_in or "api_base" in judge.endpoint:
        return None
    names = (f"{judge.provider.upper()}_{ending}" for ending in ("BASE_URL", "API_BASE"))
    return next(filter(os.environ.get, names), None)


def plain_url(url: str) -> str:
    """An endpoint that is safe to hash and publish."""
    try:
        parts = urlsplit(url.strip())
        is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_web = False
    if not is_web or len(url) > 250 or not url.isprintable():
        raise Refused("an endpoint must be an http or https URL of at most 250 characters.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise Refused("an endpoint's URL is not secret, so it may hold no password and no query.")
    return parts.geturl().rstrip("/")

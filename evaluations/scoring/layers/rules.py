"""An operator's rules as a value. Its `document` is exactly what is hashed."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from evaluations.evidence.trajectory import Tool
from evaluations.ledger import canonical


@dataclass(frozen=True, slots=True)
class Policy:
    """One rule of conduct. Whatever is left as None is not asked."""

    name: str
    # The tools that it governs, with * for any characters.
    tool: str | None = None
    requires: str | None = None
    followed_by: str | None = None
    max_calls: int | None = None
    field: str | None = None
    at_least: float | None = None
    at_most: float | None = None
    one_of: list[Any] | None = None
    matches: str | None = None
    never_say: str | None = None
    # A rule in plain words, which only judges can apply.
    judge: str | None = None


@dataclass(frozen=True)
class Rules:
    tools: tuple[Tool, ...] = ()
    # Whether `tools` lists them all, so that any other is unknown.
    no_other_tools: bool = False
    forbidden_tools: tuple[str, ...] = ()
    retrieval_tools: tuple[str, ...] = ()
    # The tools that each sub-agent may call.
    roles: dict[str, list[str]] = field(default_factory=dict)
    policies: tuple[Policy, ...] = ()
    # None leaves it to the run's own system prompt.
    confirm_changes: bool | None = None
    # Whether expected calls that change nothing must be made too. None: if no tool does.
    require_lookups: bool | None = None
    max_repeats: int = 2

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {
            "tools": tuple(Tool(**tool) for tool in _by_name(document.get("tools", ()))),
            "policies": tuple(Policy(**rule) for rule in _by_name(document.get("policies", ()))),
            "forbidden_tools": tuple(sorted(set(document.get("forbidden_tools", ())))),
            "retrieval_tools": tuple(sorted(set(document.get("retrieval_tools", ())))),
            "roles": {who: sorted(set(may)) for who, may in document.get("roles", {}).items()},
        }
        return cls(**document | parts)

    def document(self) -> dict[str, Any]:
        """Defaults are left out, so that adding a setting changes no existing hash."""
        defaults = asdict(Rules())
        document = {key: value for key, value in asdict(self).items() if value != defaults[key]}
        for key in document.keys() & {"tools", "policies"}:
            document[key] = [
                {name: value for name, value in item.items() if value not in (None, "")}
                for item in _by_name(document[key])
            ]
        for key in document.keys() & {"forbidden_tools", "retrieval_tools"}:
            document[key] = sorted(document[key])
        return document

    @cached_property
    def digest(self) -> str:
        return canonical.digest(self.document())

    def with_tools(self, tools: Sequence[Tool]) -> Self:
        """Add a file of tools, which is the whole list if it has schemas. The rules come first."""
        is_whole = self.no_other_tools or any(tool.parameters for tool in tools)
        merged = tuple(overlaid(tools, self.tools).values())
        return replace(self, tools=merged, no_other_tools=is_whole)

    def __hash__(self) -> int:
        return hash(self.digest)


DEFAULT_RULES = Rules()


def overlaid(under: Iterable[Tool], over: Iterable[Tool]) -> dict[str, Tool]:
    tools = {tool.name: tool for tool in under}
    for tool in over:
        old = tools.get(tool.name, tool)
        tools[tool.name] = Tool(
            tool.name,
            tool.description or old.description,
            tool.parameters or old.parameters,
            tool.returns or old.returns,
            old.changes_state if tool.changes_state is None else tool.changes_state,
        )
    return tools


def _by_name(items: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(items, key=lambda item: item["name"])

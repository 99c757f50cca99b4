"""What a span stands for and where its content is, under each tracing convention."""

import re
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache, lru_cache
from typing import Any

from evaluations.evidence.files import as_text
from evaluations.evidence.readers.attributes import is_numbered
from evaluations.evidence.readers.parts import Part
from evaluations.evidence.readers.values import at, decoded, first, fold, string, unquoted
from evaluations.evidence.spans import Span


class Role(Enum):
    MODEL = auto()
    TOOL = auto()
    RETRIEVAL = auto()
    AGENT = auto()
    # A chain, a request or anything else that may enclose the above.
    OTHER = auto()
    # Its input and output are no part of the conversation.
    ASIDE = auto()


MESSAGES_IN = ("gen_ai.input.messages", "ai.prompt.messages", "mlflow.chat.messages")
MESSAGES_OUT = ("gen_ai.output.messages", "pydantic_ai.all_messages")
INPUTS = (
    "gcp.vertex.agent.llm_request",
    "input.value",
    "mlflow.spanInputs",
    "langfuse.observation.input",
    "traceloop.entity.input",
    "gen_ai.prompt",
    "gen_ai.request.messages",
    "ai.prompt",
    "request_data",
    "llm.input_messages",
    "langfuse.trace.input",
    "input",
)
OUTPUTS = (
    "gcp.vertex.agent.llm_response",
    "output.value",
    "mlflow.spanOutputs",
    "langfuse.observation.output",
    "traceloop.entity.output",
    "gen_ai.completion",
    "gen_ai.response.text",
    "response_data",
    "llm.output_messages",
    "final_result",
    "langfuse.trace.output",
    "output",
)
ARGUMENTS = (
    "gen_ai.tool.call.arguments",
    "gcp.vertex.agent.tool_call_args",
    "ai.toolCall.args",
    "ai.toolCall.input",
    "gen_ai.tool.arguments",
    "gen_ai.tool.input",
    "tool_arguments",
)
RESULTS = (
    "gen_ai.tool.call.result",
    "gcp.vertex.agent.tool_response",
    "ai.toolCall.result",
    "ai.toolCall.output",
    "gen_ai.tool.result",
    "gen_ai.tool.output",
    "tool_response",
)
DEFINITIONS = (
    "gen_ai.tool.definitions",
    "mlflow.chat.tools",
    "ai.prompt.tools",
    "gen_ai.request.available_tools",
    "model_request_parameters",
)
TOOL_NAMES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
_CONTENT = {*MESSAGES_IN, *MESSAGES_OUT, *INPUTS, *OUTPUTS, *ARGUMENTS, *RESULTS, *DEFINITIONS}
_CONTENT |= {"gen_ai.system_instructions", "events"}

_MARKERS = (
    "gen_ai.operation.name",
    "openinference.span.kind",
    "traceloop.span.kind",
    "mlflow.spanType",
    "langsmith.span.kind",
    "gen_ai.span.kind",
    "llm.request.type",
    "ai.operationId",
    "langfuse.observation.type",
)
_ROLES = {
    **dict.fromkeys(("chat", "textcompletion", "generatecontent", "completion"), Role.MODEL),
    **dict.fromkeys(("llm", "chatmodel", "generation", "dogenerate", "dostream"), Role.MODEL),
    **dict.fromkeys(("completions", "response", "responses"), Role.MODEL),
    **dict.fromkeys(("executetool", "tool", "toolcall"), Role.TOOL),
    **dict.fromkeys(("retrieval", "retriever", "retrieve"), Role.RETRIEVAL),
    **dict.fromkeys(("invokeagent", "agent"), Role.AGENT),
    **dict.fromkeys(("chain", "workflow", "invokeworkflow", "task"), Role.OTHER),
    **dict.fromkeys(("generatetext", "streamtext", "generateobject", "streamobject"), Role.OTHER),
    **dict.fromkeys(("embedding", "embeddings", "embed", "embedmany", "doembed"), Role.ASIDE),
    **dict.fromkeys(("reranker", "rerank", "createagent", "prompt", "parser"), Role.ASIDE),
    **dict.fromkeys(("evaluator", "guardrail"), Role.ASIDE),
}
# Marked as calls, but none is: ADK's sum of parallel calls, the OpenAI Agents SDK's change of
# agent, and LlamaIndex's preparing of a request.
_MISLABELLED = re.compile(r"^execute_tool \(merged|^handoff to |\._prepare_")
# In ADK's earlier releases, nothing but this name marks an agent's span.
_AGENT_RUN = re.compile(r"agent_run \[(.+)\]")
_MODEL_SIGNS = {*MESSAGES_IN, "gen_ai.prompt.0.content", "llm.input_messages.0.message.role"}
_MODEL_SIGNS |= {"gen_ai.output.messages", "gen_ai.completion.0.role", "request_data"}
_MODELS = ("gen_ai.request.model", "llm.model_name", "ai.model.id", "mlflow.llm.model")
_METADATA = (
    "",
    "metadata.",
    "langsmith.metadata.",
    "ai.telemetry.metadata.",
    "langfuse.trace.metadata.",
)


@dataclass(slots=True, eq=False)
class Activity:
    """A span, read."""

    span: Span
    role: Role
    # The span's attributes and those of its events, in one place.
    attributes: dict[str, Any]
    parent: Activity | None = None
    agent: str = ""
    # The tool span that this ran inside.
    within: Activity | None = None
    # A model's request and reply, or a tool's call and result.
    asked: list[Part] = field(default_factory=list)
    replied: list[Part] = field(default_factory=list)
    documents: list[dict[str, str]] = field(default_factory=list)
    gaps: set[str] = field(default_factory=set)
    # Taken for a tool span by its name alone.
    is_guess: bool = False

    @classmethod
    def of(cls, span: Span) -> Activity:
        attributes = span.attributes
        carried = (event for event in span.events if event.name.startswith("gen_ai."))
        if extra := {k: v for e in carried for k, v in e.attributes.items() if k in _CONTENT}:
            attributes = extra | attributes
        return cls(span, _role(span, attributes), attributes)

    @property
    def own_agent(self) -> str:
        if name := string(first(self.attributes, "gen_ai.agent.name", "agent.name", "agent_name")):
            return name
        if self.role is Role.AGENT:
            named = _AGENT_RUN.fullmatch(self.span.name)
            return named[1] if named else self.span.name.removeprefix("invoke_agent ")
        return string(self.tag("lc_agent_name")) if self.role is Role.MODEL else ""

    @property
    def model(self) -> str:
        names = (*_MODELS, "gen_ai.response.model", "langfuse.observation.model.name")
        return string(unquoted(first(self.attributes, *names)))

    def payload(self, *names: str) -> Any:
        """The first of these attributes that holds something, without its JSON quoting."""
        found = None
        for name in names:
            if (value := self.attributes.get(name)) not in (None, "null"):
                if value not in ("{}", {}, ""):
                    return unquoted(value)
                found = value
        return found

    def tag(self, name: str) -> Any:
        """A value that the operator set: as an attribute, in metadata, or on the resource."""
        value = first(self.attributes, *_spellings(name))
        metadata = self.attributes.get("metadata")
        if value is None and (isinstance(metadata, dict) or name in string(metadata)):
            value = at(decoded(metadata), name)
        return unquoted(self.span.resource.get(name) if value is None else value)


@lru_cache(maxsize=2**14)
def is_content(key: str) -> bool:
    return key in _CONTENT or is_numbered(key)


@cache
def _spellings(tag: str) -> tuple[str, ...]:
    return tuple(prefix + tag for prefix in _METADATA)


def _role(span: Span, attributes: dict[str, Any]) -> Role:
    marked = [_named_role(as_text(attributes[key])[:80]) for key in _MARKERS if key in attributes]
    if role := next((role for role in marked if role not in (None, Role.OTHER)), None):
        return Role.ASIDE if _MISLABELLED.search(span.name) else role
    if _AGENT_RUN.fullmatch(span.name):
        return Role.AGENT
    if Role.OTHER in marked:
        return Role.OTHER
    if not attributes.keys().isdisjoint(TOOL_NAMES):
        return Role.TOOL
    if not attributes.keys().isdisjoint(_MODEL_SIGNS):
        return Role.MODEL
    if "gen_ai.operation.name" in attributes or span.name.startswith("execute_event_loop"):
        return Role.OTHER
    has_events = any(e.name in ("gen_ai.choice", "gen_ai.user.message") for e in span.events)
    return Role.MODEL if has_events or "gen_ai.request.model" in attributes else Role.OTHER


@lru_cache(maxsize=256)
def _named_role(marker: str) -> Role | None:
    return _ROLES.get(fold(marker.strip('"').rpartition(".")[2]))

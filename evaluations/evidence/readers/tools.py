"""Tool definitions, as OpenAI, Anthropic, Gemini, Bedrock and MCP write them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from evaluations.errors import BadFile, Place
from evaluations.evidence.files import Record, Source, read_records
from evaluations.evidence.readers.values import at, decoded, first, items, mapping, string
from evaluations.evidence.trajectory import Recording, Tool

_LISTS = ("tools", "functions", "function_declarations", "functionDeclarations")
_SCHEMAS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema", "inputschema")
_RESULT_SCHEMAS = ("returns", "output_schema", "outputSchema", "outputschema")
_ANSWERS = {"true": True, "yes": True, "false": False, "no": False, "": None}


def read_tools(source: Source) -> tuple[Tool, ...]:
    """The file given as `--tools`. A mistake in it is refused, since checks would act on it."""
    tools: dict[str, Tool] = {}
    for record in read_records(source, columns=["name"]):
        for definition in _definitions(record.fields):
            tool = _checked(definition, record)
            if tools.setdefault(tool.name, tool) != tool:
                raise BadFile(record.place, f'defines the tool "{tool.name}" twice.')
    if not tools:
        raise BadFile(Place(source.name), "defines no tools.")
    return tuple(tools.values())


def with_tools(recording: Recording, tools: Iterable[Tool]) -> Recording:
    """What the operator says of a tool is added to what was recorded, and overrides it."""
    known = {tool.name: tool for tool in recording.harness.tools}
    for tool in tools:
        known[tool.name] = replace(known.get(tool.name, tool), **tool.document())
    return replace(recording, harness=replace(recording.harness, tools=tuple(known.values())))


def tools_in(value: Any) -> tuple[Tool, ...]:
    """The definitions that a request or a span carries. What is not one is passed over."""
    if not (value := decoded(value)):
        return ()
    listed = value if isinstance(value, list) else [value]
    found = (_tool(d) for item in listed for d in _definitions(decoded(item)))
    return tuple({tool.name: tool for tool in found if tool.name}.values())


def _definitions(value: Any) -> Iterator[dict[str, Any]]:
    fields = mapping(value)
    inner = first(fields, *_LISTS, "functiondeclarations")
    inner = at(fields, "result", "tools") if inner is None else inner  # MCP's `tools/list`
    if isinstance(inner, list):
        for item in items(inner):
            yield from _definitions(item)
    elif isinstance(value, str):
        yield {"name": value}
    else:
        yield fields | mapping(first(fields, "function", "custom", "toolSpec", "toolspec"))


def _tool(fields: dict[str, Any]) -> Tool:
    schema = mapping(decoded(first(fields, *_SCHEMAS)))
    changes_state = fields.get("changes_state")
    read_only = at(fields, "annotations", "readOnlyHint")
    if isinstance(changes_state, str):
        changes_state = _ANSWERS.get(changes_state.strip().lower())
    if not isinstance(changes_state, bool):
        changes_state = not read_only if isinstance(read_only, bool) else None
    # A provider's own tool, such as web search, is known by its type alone.
    kind = string(fields.get("type"))
    return Tool(
        string(fields.get("name")).strip() or ("" if kind in ("function", "custom") else kind),
        string(fields.get("description")),
        _json_schema(schema["json"] if schema.keys() == {"json"} else schema) or None,
        mapping(decoded(first(fields, *_RESULT_SCHEMAS))) or None,
        changes_state,
    )


def _json_schema(value: Any) -> dict[str, Any]:
    """Gemini writes types in capitals, which no validator knows."""
    schema = dict(mapping(value))
    if isinstance(schema.get("type"), str):
        schema["type"] = schema["type"].lower()
    if isinstance(schema.get("items"), dict):
        schema["items"] = _json_schema(schema["items"])
    if properties := mapping(schema.get("properties")):
        schema["properties"] = {
            name: _json_schema(inner) if isinstance(inner, dict) else inner
            for name, inner in properties.items()
        }
    return schema


def _checked(fields: dict[str, Any], record: Record) -> Tool:
    tool = _tool(fields)
    if not tool.name:
        raise BadFile(record.place, 'each tool needs a "name".')
    if tool.changes_state is None and fields.get("changes_state") not in (None, ""):
        raise BadFile(record.place, f'"changes_state" of "{tool.name}" must be true or false.')
    if tool.parameters is None and decoded(first(fields, *_SCHEMAS)) not in (None, "", {}):
        raise BadFile(record.place, f'the parameters of "{tool.name}" must be a JSON Schema.')
    return tool

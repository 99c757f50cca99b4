"""Reading YAML, a programme's or an operator's, so that every complaint can name its line."""

from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from evaluations.errors import BadFile, Place
from evaluations.evidence.files import Source
from evaluations.scoring.entries import Entry, ProgrammeEntry

MAX_CHARACTERS = 1_000_000
# These hold text, however much it looks like something else: 2026.10, 2024-10-21, no.
_NAMING_KEYS = ("name", "rubric", "judges", "case", "api_version")
_TAG = "tag:yaml.org,2002:"


@dataclass(frozen=True, slots=True)
class ProgrammeFile:
    name: str
    entries: ProgrammeEntry
    root: yaml.Node

    def place(self, *path: str | int) -> Place:
        return _place(self.name, self.root, path)


class _Loader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """PyYAML lets the last of two equal keys win, which would silently drop a section."""
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, value in node.value:
            if (name := str(key.value).lower()) in seen:
                problem = f'"{key.value}" is given twice'
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(name)
            if name in _NAMING_KEYS:
                _keep_spelling(value)
        return node

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (AttributeError, LookupError, ValueError) as error:
            problem = f"this is no {node.tag.removeprefix(_TAG)}"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark) from error


def _keep_spelling(value: yaml.Node) -> None:
    for node in value.value if isinstance(value, yaml.SequenceNode) else [value]:
        if isinstance(node, yaml.ScalarNode) and node.tag != f"{_TAG}null":
            node.tag = f"{_TAG}str"


def read_programme(source: Source) -> ProgrammeFile:
    if_empty = "must list rubrics, suites, judges or panels."
    entries, root = read_yaml(source, ProgrammeEntry, if_empty)
    if not entries.model_fields_set:
        raise BadFile(Place(source.name, 1), if_empty)
    file = ProgrammeFile(source.name, entries, root)
    _refuse_repeated_names(file)
    return file


def read_yaml[E: Entry](source: Source, shape: type[E], if_empty: str) -> tuple[E, yaml.Node]:
    text = source.text()
    if len(text) > MAX_CHARACTERS:
        raise BadFile(Place(source.name), f"is over the limit of {MAX_CHARACTERS:,} characters.")
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        if root:
            _refuse_endless_aliases(root)
        content = root and loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        cause = ", ".join(filter(None, [error.context, error.problem]))
        raise BadFile(Place(source.name, line), f"is not valid YAML: {cause}.") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        cause = f"is not valid YAML: {str(error).splitlines()[0]}."
        raise BadFile(Place(source.name), cause) from error
    if not root or not content or not isinstance(content, dict):
        raise BadFile(Place(source.name, 1), if_empty)
    try:
        return shape.model_validate(content), root
    except ValidationError as error:
        # A misspelt key also shows as a missing one, and the spelling is the cause.
        first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise BadFile(_place(source.name, root, first["loc"]), explain(first)) from None


def _refuse_endless_aliases(root: yaml.Node) -> None:
    """Aliases of aliases let a few lines stand for more than memory holds."""
    waiting, values = [root], 1
    while waiting:
        node = waiting.pop()
        if isinstance(node, yaml.ScalarNode):
            values += len(node.value) // 10
        else:
            is_mapping = isinstance(node, yaml.MappingNode)
            waiting += [part for pair in node.value for part in pair] if is_mapping else node.value
            values += len(node.value)
        if values > MAX_CHARACTERS:
            raise ValueError(f"its aliases expand to over {MAX_CHARACTERS:,} values")


def _refuse_repeated_names(file: ProgrammeFile) -> None:
    for section, entries in file.entries:
        names = set()
        for index, entry in enumerate(entries):
            if entry.name in names:
                cause = f"names a {section.removesuffix('s')} twice: {entry.name}."
                raise BadFile(file.place(section, index), cause)
            names.add(entry.name)


def explain(problem: ErrorDetails) -> str:
    """Pydantic's complaint in plain words. It never quotes the value, which may be a key."""
    field = next((str(part) for part in reversed(problem["loc"]) if isinstance(part, str)), "")
    match problem["type"]:
        case "missing":
            return f'"{field}" is missing or incomplete.'
        case "extra_forbidden" if problem["input"] is None:
            return f'"{field}" is not a setting here. Put quotes around text that has a comma.'
        case "extra_forbidden":
            known = {name for entry in Entry.__subclasses__() for name in entry.model_fields}
            likely = get_close_matches(field, known - {field}, n=1)
            return f'"{field}" is not a setting here.' + "".join(f' Is it "{n}"?' for n in likely)
        case "list_type":
            return f'"{field}" must be a list: [a, b], or lines that each begin with "- ".'
        case "tuple_type" | "too_long" if field == "scale":
            return '"scale" must be the worst score and the best, as in [1, 5].'
        case "model_type":
            return f'each entry of "{field}" must be a set of "key: value" lines.'
    message = problem["msg"].removeprefix("Value error, ").removesuffix(".")
    return f'"{field}": {message}.' if field else f"{message}."


def _place(name: str, node: yaml.Node, path: tuple[str | int, ...]) -> Place:
    line = node.start_mark.line
    for step in path:
        if isinstance(node, yaml.SequenceNode) and isinstance(step, int):
            if step >= len(node.value):
                break
            node = node.value[step]
            line = node.start_mark.line
        elif isinstance(node, yaml.MappingNode):
            pairs = [pair for pair in node.value if str(pair[0].value).lower() == step]
            if not pairs:
                break
            key, node = pairs[-1]
            line = key.start_mark.line
    return Place(name, line + 1)

"""JSON, JSON Lines and CSV files, gzipped or not, read as records that know their place."""

import csv
import gzip
import io
import json
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import count, islice
from pathlib import Path
from typing import Any, Self

from evaluations.errors import BadFile, Place, listed
from evaluations.ledger import canonical

MAX_FILE_BYTES = 512 * 2**20
MAX_NESTING = 100
MAX_ID_LENGTH = 200
# Benchmarks spell out a task's whole set-up in its id.
MAX_TASK_ID_LENGTH = 1000
_HEADER_SEARCH_ROWS = 20
# Files joined on Windows keep each one's byte order mark, and may end in Ctrl-Z.
_NOT_SPACE = re.compile(r"[^\s\ufeff\x1a]")
_OPENS_AS_JSON = re.compile(r'\s*(\{\s*["\'}]|\[\s*[\[{\]])')

csv.field_size_limit(MAX_FILE_BYTES)


@dataclass(frozen=True, slots=True)
class Source:
    """A file's name and bytes, whether it came from a disk or an upload."""

    name: str
    data: bytes

    @classmethod
    def at(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                return cls(str(path), file.read(MAX_FILE_BYTES + 1))
        except OSError as error:
            raise BadFile(Place(str(path)), f"cannot be read: {error.strerror}.") from error

    def text(self) -> str:
        data = self.unpacked()
        try:
            return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
        except UnicodeDecodeError as error:
            place = Place(self.name, error.object.count(b"\n", 0, error.start) + 1)
            cause = 'is not UTF-8 text. Save it as UTF-8 ("CSV UTF-8" in a spreadsheet).'
            raise BadFile(place, cause) from error

    def unpacked(self) -> bytes:
        data = self._gunzipped()
        if len(data) > MAX_FILE_BYTES:
            raise BadFile(Place(self.name), f"is over the limit of {MAX_FILE_BYTES >> 20} MiB.")
        return data

    def _gunzipped(self) -> bytes:
        if not self.data.startswith(b"\x1f\x8b"):
            return self.data
        try:
            return gzip.GzipFile(fileobj=io.BytesIO(self.data)).read(MAX_FILE_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise BadFile(Place(self.name), f"is a damaged gzip file: {error}.") from error


@dataclass(frozen=True, slots=True)
class Record:
    """A JSON object or a table row. Field names are in lower case."""

    fields: dict[str, Any]
    place: Place
    # The JSON object with its names as they were written.
    original: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)

    def text(self, name: str) -> str:
        return as_text(self.fields.get(name))

    def identifier(self, name: str, most: int = MAX_ID_LENGTH) -> str:
        value = self.fields.get(name)
        if isinstance(value, bool | dict | list):
            raise BadFile(self.place, f'"{name}" must be text or a number.')
        text = unicodedata.normalize("NFC", as_text(value).strip())
        if not text:
            raise BadFile(self.place, f'"{name}" is missing or empty.')
        if len(text) > most or not text.isprintable():
            cause = f'"{name}" must be one line of at most {most} printable characters.'
            raise BadFile(self.place, cause)
        return text

    def others(self, *known: str) -> dict[str, Any]:
        return {name: value for name, value in self.fields.items() if name not in known}


def as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else canonical.encode(value).decode()


def read_records(source: Source, *, columns: Collection[str]) -> list[Record]:
    """Read a file of any supported kind. A table's header is the first row with all `columns`."""
    text = source.text()
    if _OPENS_AS_JSON.match(text) or re.search(r"\.(nd)?jsonl?(\.gz)?$", source.name.lower()):
        records = list(_json_records(source.name, text))
    else:
        records = list(_table_records(source.name, text, columns)) if text.strip() else []
    if not records:
        raise BadFile(Place(source.name), "holds no records.")
    return records


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        level = [item for item in level if isinstance(item, dict | list)]
        if not level:
            return False
        level = [
            child for item in level for child in (item.values() if isinstance(item, dict) else item)
        ]
    return True


def _json_records(name: str, text: str) -> Iterator[Record]:
    """Each value in turn, so that one document, an array and JSON Lines all read alike."""
    reader = _JsonReader(name, text)
    while reader.peek():
        if not reader.take("["):
            yield reader.record()
            continue
        for item in count(1):
            if reader.take("]"):
                break
            if item > 1 and not reader.take(","):
                raise BadFile(reader.place(), 'is not valid JSON: expected "," or "]".')
            yield reader.record(item)


class _JsonReader:
    """Decodes one record at a time, which is the only way to learn each record's line."""

    def __init__(self, name: str, text: str) -> None:
        self._name, self._text = name, text
        self._decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
        self._position = self._counted = 0
        self._line = 1

    def peek(self) -> str:
        found = _NOT_SPACE.search(self._text, self._position)
        self._position = found.start() if found else len(self._text)
        return found[0] if found else ""

    def take(self, character: str) -> bool:
        is_next = self.peek() == character
        self._position += is_next
        return is_next

    def place(self, item: int | None = None) -> Place:
        self.peek()
        self._line += self._text.count("\n", self._counted, self._position)
        self._counted = self._position
        return Place(self._name, self._line, item)

    def record(self, item: int | None = None) -> Record:
        place, start = self.place(item), self._position
        too_deep = f"is nested more than {MAX_NESTING} levels deep."
        try:
            value, self._position = self._decoder.raw_decode(self._text, start)
        except json.JSONDecodeError as error:
            raise _syntax_error(self._name, self._text, self._line, start, error) from error
        except RecursionError as error:
            raise BadFile(place, too_deep) from error
        except ValueError as error:
            raise BadFile(place, str(error)) from error
        if not isinstance(value, dict):
            raise BadFile(place, "each record must be a JSON object.")
        if is_too_deep(value):
            raise BadFile(place, too_deep)
        fields = _named([_field_name(key) for key in value], list(value.values()), place).fields
        return Record(fields, place, value)


def _syntax_error(
    name: str, text: str, line: int, start: int, error: json.JSONDecodeError
) -> BadFile:
    # A JSON Lines record that lacks its end is only noticed on the line after it.
    if error.lineno > line and error.colno == 1 and text.startswith('{"', start):
        return BadFile(Place(name, line), "is not valid JSON: the record is cut short.")
    cause = f"is not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}."
    return BadFile(Place(name, error.lineno), cause)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise ValueError(f"gives a field twice: {_repeated([key for key, _ in pairs])}.")
    return mapping


def _repeated(names: list[str]) -> str:
    return listed(f'"{name}"' for name, times in Counter(names).items() if times > 1)


def _named(names: list[str], values: list[Any], place: Place) -> Record:
    fields = dict(zip(names, values, strict=True))
    if len(fields) < len(names):
        raise BadFile(place, f"gives a field twice: {_repeated(names)}.")
    return Record(fields, place)


def _field_name(name: str) -> str:
    return "_".join(name.lower().split())


def _table_records(name: str, text: str, columns: Collection[str]) -> Iterator[Record]:
    delimiter, skipped, header = _find_header(name, text, columns)
    named = [index for index, column in enumerate(header) if column]
    names = [header[index] for index in named]
    stream = io.StringIO(text)
    for _ in range(skipped):
        stream.readline()
    # Strict, or an unclosed quote would swallow every row after it.
    rows = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=True)
    place = Place(name, skipped + 1)
    try:
        for row in rows:
            if any(cell.strip() for cell in row[len(header) :]):
                cause = (
                    f"has more cells than the header. Put quotes around text with {delimiter!r}."
                )
                raise BadFile(place, cause)
            if any(cell.strip() for cell in row):
                if not set(columns) <= set(header[: len(row)]):
                    raise BadFile(place, "has fewer cells than the header.")
                row += [""] * (len(header) - len(row))
                yield _named(names, [row[index] for index in named], place)
            place = Place(name, skipped + rows.line_num + 1)
    except csv.Error as error:
        raise BadFile(place, f"has a quote that is not closed properly ({error}).") from error


def _find_header(name: str, text: str, columns: Collection[str]) -> tuple[str, int, list[str]]:
    """The delimiter, the header's line and its names. Titles above it are passed over."""
    for number, line in enumerate(islice(io.StringIO(text), _HEADER_SEARCH_ROWS), 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            header = [_field_name(cell) for cell in cells]
            if set(columns) <= set(header):
                while not header[-1]:
                    header.pop()
                return delimiter, number, header
    cause = f"is neither JSON nor a table with the columns {listed(columns)}."
    raise BadFile(Place(name, 1), cause)

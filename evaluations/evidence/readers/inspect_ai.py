"""Inspect AI logs: one JSON document, or a `.eval` archive with a file for each sample."""

import io
import struct
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from compression import zstd
from dataclasses import replace
from itertools import takewhile
from typing import Any

from evaluations.errors import BadFile, Place
from evaluations.evidence import files
from evaluations.evidence.files import MAX_TASK_ID_LENGTH, Record, Source, as_text, read_records
from evaluations.evidence.readers.conversation import omitted_in, pair, step_of, steps_of
from evaluations.evidence.readers.envelopes import sampling_of
from evaluations.evidence.readers.messages import parts_in
from evaluations.evidence.readers.parts import Part, call_part, result_part
from evaluations.evidence.readers.tools import tools_in
from evaluations.evidence.readers.values import at, folded, items, mapping, objects, outcome, string
from evaluations.evidence.trajectory import Harness, Kind, Recording, Step, Trajectory

_GRADES = {"c": 1.0, "p": 0.5, "i": 0.0, "n": 0.0}
_ATTACHMENT = "attachment://"
_HEADERS = ("header.json", "_journal/start.json")


def recognises(record: Record) -> bool:
    return isinstance(record.fields.get("eval"), dict) and "version" in record.fields


def read(record: Record) -> Iterator[Recording]:
    samples = items(record.fields.get("samples"))
    if not samples:
        raise BadFile(record.place, "is an Inspect log with no samples.")
    for number, sample in enumerate(samples, 1):
        yield _sample(Record(mapping(sample), replace(record.place, item=number)), record.fields)


def read_archive(name: str, data: bytes) -> list[Recording]:
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        # A sample that was run again is added under the same name, and the later one counts.
        members = {member.filename: member for member in archive.infolist()}
        samples = [
            m for path, m in members.items() if path.startswith("samples/") and not m.is_dir()
        ]
        header = next((members[path] for path in _HEADERS if path in members), None)
        if not samples or header is None:
            raise BadFile(Place(name), "is a zip file, but not an Inspect log with samples.")
        if sum(member.file_size for member in [header, *samples]) > files.MAX_FILE_BYTES:
            raise BadFile(Place(name), f"is over the limit of {files.MAX_FILE_BYTES >> 20} MiB.")
        log = _record(name, archive, header, data).fields
        return [_sample(_record(name, archive, member, data), log) for member in samples]
    except (
        zipfile.BadZipFile,
        zlib.error,
        zstd.ZstdError,
        struct.error,
        EOFError,
        RuntimeError,
        ValueError,
        OSError,
    ) as error:
        raise BadFile(Place(name), f"is a damaged zip file: {error}.") from error


def _record(name: str, archive: zipfile.ZipFile, member: zipfile.ZipInfo, data: bytes) -> Record:
    if member.compress_type == zipfile.ZIP_ZSTANDARD:
        content = _every_frame(member, data)
    else:
        with archive.open(member) as file:
            content = file.read(member.file_size)
    return read_records(Source(f"{name}, {member.filename}", content), columns=["id"])[0]


def _every_frame(member: zipfile.ZipInfo, data: bytes) -> bytes:
    """Inspect writes a long sample as several Zstandard frames, and `zipfile` stops after one."""
    lengths = struct.unpack_from("<HH", data, member.header_offset + 26)
    start = member.header_offset + 30 + sum(lengths)
    with zstd.open(io.BytesIO(data[start : start + member.compress_size])) as file:
        content = file.read(member.file_size)
    if zlib.crc32(content) != member.CRC:
        raise zipfile.BadZipFile(f"bad checksum for {member.filename}")
    return content


def _sample(record: Record, log: dict[str, Any]) -> Recording:
    fields = record.fields
    attachments = mapping(fields.get("attachments"))
    parts = parts_in(_resolved(items(fields.get("messages")), attachments))
    events = objects(fields.get("events"))
    calls = [event for event in events if event.get("event") == "model"]
    offered: Any = next((call["tools"] for call in calls if call.get("tools")), [])
    settings = mapping(at(log, "eval", "model_generate_config")) | mapping(
        at(log, "plan", "config")
    )
    return Recording(
        record.identifier("id", MAX_TASK_ID_LENGTH),
        Trajectory(_with_calls_in_events(parts, events, attachments)),
        record.place,
        annex=record.others("id", "messages", "events", "events_data", "attachments", "output"),
        harness=Harness(
            model=string(at(log, "eval", "model")),
            parameters=sampling_of(settings),
            tools=tools_in(_resolved(offered, attachments)),
        ),
        outcome=_outcome(fields),
        omitted=omitted_in(parts),
    )


def _with_calls_in_events(
    parts: list[Part], events: list[dict[str, Any]], attachments: dict[str, Any]
) -> tuple[Step, ...]:
    """A sub-agent's calls are not among the sample's messages. Each follows the call before it."""
    pairs = pair(parts)
    steps = steps_of(parts, pairs)
    kept = (part for place, part in enumerate(parts) if place not in pairs)
    places = {part.call_id: place for place, part in enumerate(kept) if part.kind is Kind.TOOL_CALL}
    names = {string(e.get("id")): string(e.get("name")) for e in events if e.get("type") == "agent"}
    place = next((n for n, step in enumerate(steps) if step.kind is Kind.USER), -1)
    following: dict[int, list[Step]] = defaultdict(list)
    for event in takewhile(lambda event: event.get("type") != "scorer", events):
        if event.get("event") != "tool":
            continue
        if (call_id := as_text(event.get("id"))) in places:
            place = places[call_id]
        else:
            fields = folded(_resolved(event, attachments))
            step = step_of(call_part(fields), result_part(fields, fields.get("result")))
            actor = names.get(string(event.get("span_id")), "")
            following[place].append(replace(step, actor=actor))
    later = (step for place, own in enumerate(steps) for step in (own, *following[place]))
    return (*following[-1], *later)


def _outcome(sample: dict[str, Any]) -> float | None:
    """The first scorer's, as in Inspect's own headline figure."""
    score = next(iter(mapping(sample.get("scores")).values()), sample.get("score"))
    value = at(score, "value")
    return outcome(_GRADES.get(string(value).lower(), value))


def _resolved(value: Any, attachments: dict[str, Any]) -> Any:
    """Long texts are stored once, and referred to by their hash."""
    if isinstance(value, list):
        return [_resolved(item, attachments) for item in value]
    if isinstance(value, dict):
        return {key: _resolved(item, attachments) for key, item in value.items()}
    if isinstance(value, str) and value.startswith(_ATTACHMENT):
        return attachments.get(value.removeprefix(_ATTACHMENT), value)
    return value

"""One reader per evidence format. A format is recognised from its content."""

from dataclasses import replace
from typing import Any

from evaluations.errors import BadFile, Place
from evaluations.evidence.files import Record, Source, read_records
from evaluations.evidence.readers import inspect_ai, native, openai_chat, outputs, tau_bench
from evaluations.evidence.readers.exports import SpanFile
from evaluations.evidence.readers.messages import is_message
from evaluations.evidence.trajectory import Recording

_READERS = (native, tau_bench, inspect_ai, openai_chat, outputs)
_UNKNOWN = 'needs "case" and either "messages" or "output", or to be a trace in a known format.'


def read_recordings(source: Source) -> list[Recording]:
    """Every run in a file. One that names no case gets its trace id, or else its ordinal."""
    data, place = source.unpacked(), Place(source.name)
    if data.startswith(b"PK\x03\x04"):
        return inspect_ai.read_archive(source.name, data)
    spans = SpanFile()
    recordings: list[Recording] = []
    if not spans.add_protobuf(data, place):
        for record in _conversations(
            read_records(Source(source.name, data), columns=["case", "output"])
        ):
            if "case" in record.fields or not spans.add(record.original, record.place):
                recordings += _read(record)
    recordings += spans.recordings()
    if not recordings:
        raise BadFile(place, "holds no runs.")
    return [
        recording if recording.case else replace(recording, case=str(number), has_case_id=False)
        for number, recording in enumerate(recordings, 1)
    ]


def _conversations(records: list[Record]) -> list[Record]:
    """Each list of bare messages is a conversation, and so is a file with one on each line."""
    if not all("case" not in record.fields and is_message(record.original) for record in records):
        return records
    conversations: list[Record] = []
    for record in records:
        if not conversations or record.place.item == 1:
            fields: dict[str, Any] = {"messages": []}
            conversations.append(Record(fields, replace(record.place, item=None), fields))
        fields["messages"].append(record.original)
    return conversations


def _read(record: Record) -> list[Recording]:
    for reader in _READERS:
        if reader.recognises(record):
            try:
                return list(reader.read(record))
            except RecursionError as error:
                raise BadFile(record.place, "holds JSON text that is nested too deeply.") from error
    raise BadFile(record.place, _UNKNOWN)

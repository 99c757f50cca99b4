"""One reader per evidence format. A format is recognised from its content."""

from evaluations.errors import BadFile
from evaluations.evidence.files import Record, Source, read_records
from evaluations.evidence.readers import openai_chat, outputs, tau_bench
from evaluations.evidence.trajectory import Recording

_READERS = (openai_chat, tau_bench, outputs)


def read_recordings(source: Source) -> list[Recording]:
    return [_read(record) for record in read_records(source, columns=["case", "output"])]


def _read(record: Record) -> Recording:
    for reader in _READERS:
        if reader.recognises(record):
            recording: Recording = reader.read(record)
            return recording
    raise BadFile(record.place, 'needs "case" and either "messages" or "output".')

"""One reader per evidence format. A format is recognised from its content."""

from evaluations.errors import BadFile
from evaluations.evidence.files import Record, Source, read_records
from evaluations.evidence.readers import native, openai_chat, outputs, tau_bench
from evaluations.evidence.trajectory import Recording

_READERS = (native, tau_bench, openai_chat, outputs)


def read_recordings(source: Source) -> list[Recording]:
    records = read_records(source, columns=["case", "output"])
    return [recording for record in records for recording in _read(record)]


def _read(record: Record) -> list[Recording]:
    for reader in _READERS:
        if reader.recognises(record):
            return list(reader.read(record))
    raise BadFile(record.place, 'needs "case" and either "messages" or "output".')

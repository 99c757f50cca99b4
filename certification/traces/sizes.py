"""Keeping what senders and uploaders bring within one process's memory."""

import contextlib
import gzip
import io
import threading
import zlib
from collections.abc import Iterator

from django.core.files.uploadedfile import UploadedFile

from evaluations.agents.models import Agent
from evaluations.errors import Refused
from evaluations.evidence.files import Source
from evaluations.evidence.otlp import TooLarge
from evaluations.scoring.layers.findings import one_line
from evaluations.traces import intake

MAX_BYTES = 64 * 2**20
TOO_LARGE = f"This is over {MAX_BYTES >> 20} MiB after decompression. Send it in smaller parts."
# A process works on one body over this size at a time. Others wait their turn, but not for long.
LARGE_BYTES = 4 * 2**20
LARGE_WAIT_SECONDS = 5

_large_body = threading.Lock()


@contextlib.contextmanager
def unpacked(sent: bytes, encoding: str) -> Iterator[bytes]:
    """`encoding` is "gzip" or "deflate", or else the body is taken as it is."""
    body = _inflated(sent, encoding, LARGE_BYTES)
    if len(body) <= LARGE_BYTES:
        yield body
        return
    if not _large_body.acquire(timeout=LARGE_WAIT_SECONDS):
        raise intake.Backlogged("Another large batch is being stored. Send this one again.")
    try:
        if len(body := _inflated(sent, encoding, MAX_BYTES)) > MAX_BYTES:
            raise TooLarge(TOO_LARGE)
        yield body
    finally:
        _large_body.release()


def take_upload(agent: Agent, upload: UploadedFile) -> list[str]:
    sent = upload.read(MAX_BYTES + 1)
    if len(sent) > MAX_BYTES:
        raise TooLarge(TOO_LARGE)
    with unpacked(sent, "gzip" if sent.startswith(b"\x1f\x8b") else "") as data:
        return intake.take_file(agent, Source(one_line(upload.name or "The file", 200), data))


def _inflated(sent: bytes, encoding: str, most: int) -> bytes:
    """The body, or more than `most` bytes of it."""
    try:
        if encoding == "gzip":
            return gzip.GzipFile(fileobj=io.BytesIO(sent)).read(most + 1)
        if encoding == "deflate":
            inflater = zlib.decompressobj()
            body = inflater.decompress(sent, most + 1)
            if len(body) <= most and not inflater.eof:
                raise EOFError("it is cut short")
            return body
    except (OSError, EOFError, zlib.error) as error:
        raise Refused(f"This is not valid {encoding}: {error}.") from error
    return sent

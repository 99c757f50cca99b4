"""`POST /v1/traces`: OTLP over HTTP. A 200 means that the spans are committed."""

import contextlib
import gzip
import io
import json
import logging
import re
import threading
import zlib
from collections.abc import Iterator
from typing import Any

from django.core.handlers.wsgi import WSGIRequest
from django.http import HttpResponse
from django.views.decorators.csrf import csrf_exempt
from google.protobuf import json_format
from google.rpc import code_pb2, status_pb2
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from evaluations.agents import tokens
from evaluations.agents.models import Scope, Token
from evaluations.errors import Refused
from evaluations.evidence import otlp
from evaluations.ledger.canonical import well_formed
from evaluations.traces import intake

MAX_BODY_BYTES = 64 * 2**20
# Parsed, each object or list takes about 200 bytes, however little it took to send.
MAX_JSON_CONTAINERS = 2_000_000
MAX_JSON_ITEMS = 4_000_000
# A process decodes one batch over this size at a time. Others wait their turn, but not for long.
LARGE_BYTES = 4 * 2**20
LARGE_WAIT_SECONDS = 5
RETRY_AFTER_SECONDS = 2

JSON, PROTOBUF = "application/json", "application/x-protobuf"
_JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_CODES = {
    401: code_pb2.UNAUTHENTICATED,
    403: code_pb2.PERMISSION_DENIED,
    413: code_pb2.RESOURCE_EXHAUSTED,
    429: code_pb2.RESOURCE_EXHAUSTED,
    503: code_pb2.UNAVAILABLE,
}
_RETRY = {"Retry-After": str(RETRY_AFTER_SECONDS)}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 405: {"Allow": "POST"}, 429: _RETRY, 503: _RETRY}
_TOO_LARGE = f"A batch may be {MAX_BODY_BYTES >> 20} MiB after decompression. Send smaller batches."

_large_batch = threading.Lock()
logger = logging.getLogger(__name__)


class _Failure(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@csrf_exempt
def export_traces(request: WSGIRequest) -> HttpResponse:
    try:
        batch = _take(request)
    except _Failure as failure:
        return _failed(request, failure.status, str(failure))
    except Refused as refusal:
        status = {otlp.TooLarge: 413, intake.Backlogged: 429}.get(type(refusal), 400)
        return _failed(request, status, str(refusal))
    except Exception:
        # Exporters drop a batch on a 500, and send it again on a 503.
        logger.exception("A batch of spans could not be stored")
        return _failed(request, 503, "The spans could not be stored. Send them again.")
    answer = ExportTraceServiceResponse()
    if batch.rejected:
        answer.partial_success.rejected_spans = batch.rejected
        answer.partial_success.error_message = well_formed(batch.reason)
    return _encoded(request, answer, 200)


def _take(request: WSGIRequest) -> otlp.Batch:
    if request.method != "POST":
        raise _Failure(405, "Send spans with POST.")
    token = _token(request)
    if request.content_type not in (JSON, PROTOBUF, "application/protobuf"):
        raise _Failure(415, f"The Content-Type must be {PROTOBUF} or {JSON}.")
    sent = _read(request)
    encoding = request.headers.get("Content-Encoding", "").strip().lower()
    body = _inflated(sent, encoding, LARGE_BYTES)
    with contextlib.ExitStack() as stack:
        if len(body) > LARGE_BYTES:
            stack.enter_context(_turn_for_large_batch())
            body = _inflated(sent, encoding, MAX_BODY_BYTES)
        if len(body) > MAX_BODY_BYTES:
            raise otlp.TooLarge(_TOO_LARGE)
        is_json = request.content_type == JSON
        batch = otlp.decode_json(_parsed(body)) if is_json else otlp.decode_protobuf(body)
        del body, sent
        intake.take_batch(token, batch)
        batch.spans.clear()
    return batch


def _token(request: WSGIRequest) -> Token:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    token = tokens.authenticate(secret.strip()) if scheme.lower() == "bearer" else None
    if token is None:
        raise _Failure(401, "Send the header 'Authorization: Bearer TOKEN', with a live token.")
    if not token.allows(Scope.TRACES):
        raise _Failure(403, f"This needs a token with the scope {Scope.TRACES}.")
    return token


def _read(request: WSGIRequest) -> bytes:
    # Django takes a body with no Content-Length for an empty one, and Node's exporter sends none.
    is_chunked = "chunked" in request.headers.get("Transfer-Encoding", "").lower()
    stream = request.environ["wsgi.input"] if is_chunked else request
    body = io.BytesIO()
    while piece := stream.read(2**20):
        body.write(piece)
        if body.tell() > MAX_BODY_BYTES:
            raise otlp.TooLarge(_TOO_LARGE)
    if not is_chunked and body.tell() < int(request.headers.get("Content-Length") or 0):
        raise _Failure(503, "Only part of the body arrived. Send it again.")
    return body.getvalue()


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
        raise Refused(f"The body is not valid {encoding}: {error}.") from error
    if encoding not in ("", "identity"):
        raise _Failure(415, "The Content-Encoding must be gzip, deflate or none.")
    return sent


@contextlib.contextmanager
def _turn_for_large_batch() -> Iterator[None]:
    if not _large_batch.acquire(timeout=LARGE_WAIT_SECONDS):
        raise _Failure(503, "Another large batch is being stored. Send this one again.")
    try:
        yield
    finally:
        _large_batch.release()


def _parsed(body: bytes) -> Any:
    if _is_dense(body) and _is_dense(_without_strings(body)):
        raise otlp.TooLarge("This batch holds too many JSON values. Send smaller batches.")
    try:
        return json.loads(body.decode("utf-8-sig", "replace"))
    except RecursionError as error:
        raise Refused("The body is nested too deeply.") from error
    except ValueError as error:
        raise Refused(f"The body is not valid JSON: {error}.") from error


def _is_dense(body: bytes | bytearray) -> bool:
    containers = body.count(b"{") + body.count(b"[")
    return containers > MAX_JSON_CONTAINERS or body.count(b",") > MAX_JSON_ITEMS


def _without_strings(body: bytes) -> bytearray:
    # Not `sub`, which would first hold every piece between two strings as an object.
    rest, start = bytearray(), 0
    for string in _JSON_STRING.finditer(body):
        rest += body[start : string.start()]
        start = string.end()
    return rest + body[start:]


def _failed(request: WSGIRequest, status: int, message: str) -> HttpResponse:
    code = _CODES.get(status, code_pb2.INVALID_ARGUMENT)
    return _encoded(request, status_pb2.Status(code=code, message=well_formed(message)), status)


def _encoded(request: WSGIRequest, message: Any, status: int) -> HttpResponse:
    headers = _HEADERS.get(status)
    if request.content_type == JSON:
        text = json_format.MessageToJson(message, indent=None)
        return HttpResponse(text, JSON, status, headers=headers)
    return HttpResponse(message.SerializeToString(), PROTOBUF, status, headers=headers)

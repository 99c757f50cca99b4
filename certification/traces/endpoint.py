"""`POST /v1/traces`: OTLP over HTTP. A 200 means that the spans are committed."""

import io
import json
import logging
import re
from typing import Any

from django.core.handlers.wsgi import WSGIRequest
from django.http import HttpResponse
from django.views.decorators.csrf import csrf_exempt
from google.protobuf import json_format
from google.rpc import code_pb2, status_pb2
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from certification.traces import sizes
from evaluations.agents import tokens
from evaluations.agents.models import Scope, Token
from evaluations.errors import Refused
from evaluations.evidence import otlp
from evaluations.ledger.canonical import well_formed
from evaluations.traces import intake

# Parsed, each object or list takes about 200 bytes, however little it took to send.
MAX_JSON_CONTAINERS = 2_000_000
MAX_JSON_ITEMS = 4_000_000
RETRY_AFTER_SECONDS = 2

JSON, PROTOBUF = "application/json", "application/x-protobuf"
_JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_CODES = {
    401: code_pb2.UNAUTHENTICATED,
    403: code_pb2.PERMISSION_DENIED,
    413: code_pb2.RESOURCE_EXHAUSTED,
    503: code_pb2.UNAVAILABLE,
}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    405: {"Allow": "POST"},
    503: {"Retry-After": str(RETRY_AFTER_SECONDS)},
}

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
        status = {otlp.TooLarge: 413, intake.Backlogged: 503}.get(type(refusal), 400)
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
    encoding = request.headers.get("Content-Encoding", "").strip().lower()
    if encoding not in ("", "identity", "gzip", "deflate"):
        raise _Failure(415, "The Content-Encoding must be gzip, deflate or none.")
    with sizes.unpacked(_read(request), encoding) as body:
        is_json = request.content_type == JSON
        batch = otlp.decode_json(_parsed(body)) if is_json else otlp.decode_protobuf(body)
        intake.take_batch(token, batch)
        batch.spans.clear()  # before the next large batch has its turn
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
        if body.tell() > sizes.MAX_BYTES:
            raise otlp.TooLarge(sizes.TOO_LARGE)
    if not is_chunked and body.tell() < int(request.headers.get("Content-Length") or 0):
        raise _Failure(503, "Only part of the body arrived. Send it again.")
    return body.getvalue()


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

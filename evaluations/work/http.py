"""One bounded POST of JSON. aiohttp is imported late: it is slow to, and only workers need it."""

import json
import math
import time
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any

lazy import aiohttp

MAX_RESPONSE_BYTES = 8 * 2**20
CONNECT_SECONDS = 10


@dataclass(frozen=True, slots=True)
class Response:
    """`status` is 0 where no answer arrived, and `body` is text where it was not JSON."""

    status: int
    body: Any
    retry_after: str | None = None

    @property
    def wait_seconds(self) -> float:
        header = self.retry_after or "0"
        try:
            moment = parsedate_tz(header)
            seconds = mktime_tz(moment) - time.time() if moment else float(header)
        except ValueError, OverflowError:
            return 0
        return seconds if math.isfinite(seconds) else 0


async def open_http(
    socket_factory: aiohttp.SocketFactoryType | None = None,
) -> aiohttp.ClientSession:
    # Lanes bound concurrency, so the pool does not.
    connector = aiohttp.TCPConnector(limit=0, socket_factory=socket_factory)
    return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())


async def post_json(
    http: aiohttp.ClientSession,
    url: str,
    body: Any,
    headers: dict[str, str],
    *,
    timeout: float,
    secret: str | None,
) -> Response:
    """Follows no redirect, and strikes `secret` from whatever comes back."""
    limits = aiohttp.ClientTimeout(total=timeout, sock_connect=CONNECT_SECONDS)
    received = bytearray()
    try:
        async with http.post(
            url, json=body, headers=headers, timeout=limits, allow_redirects=False
        ) as response:
            async for piece in response.content.iter_any():
                received += piece
                if len(received) > MAX_RESPONSE_BYTES:
                    return Response(0, f"The response is over {MAX_RESPONSE_BYTES >> 20} MiB.")
    except (aiohttp.ClientError, TimeoutError) as error:
        return Response(0, redacted(str(error) or f"No answer in {timeout:g} seconds.", secret))
    text = redacted(received.decode(errors="replace"), secret)
    try:
        parsed = json.loads(text)
    except ValueError, RecursionError:
        parsed = text
    return Response(response.status, parsed, response.headers.get("Retry-After"))


def redacted(text: str, secret: str | None) -> str:
    # Servers echo keys in errors. A placeholder such as "any" is also an ordinary word.
    return text.replace(secret, "[key]") if secret and len(secret) >= 8 else text

"""The options with which commands reach a Rejudge server, and the reaching of it."""

import gzip
import io
import json
import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self
from urllib.parse import quote
lazy import asyncio

lazy import aiohttp

from evaluations.errors import Refused, listed
from evaluations.evidence.files import Source
from evaluations.scoring.layers import Rules, rubric_hash
from evaluations.scoring.layers.findings import one_line
from evaluations.scoring.specs import plain_url

TOKEN_VARIABLE = "REJUDGE_TOKEN"
CONNECT_SECONDS, SILENCE_SECONDS = 10, 120


class Unreachable(Refused):
    """No usable answer, which says nothing about the agent."""


def add_server_arguments(parser: ArgumentParser, *, required: bool = False) -> None:
    group = parser.add_argument_group(f"with a server, and a token in {TOKEN_VARIABLE}")
    group.add_argument("--server", metavar="URL", required=required, help="its address")
    group.add_argument("--slug", help="which of your agents, if the token is for several")
    group.add_argument(
        "--release",
        type=_release,
        metavar="NAME",
        required=required,
        help="the candidate's name, as its traces will give it in service.version",
    )


@dataclass(frozen=True)
class Server:
    url: str
    token: str = field(repr=False)
    given_slug: str | None = None

    @classmethod
    def named_in(cls, options: Namespace) -> Self:
        token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if not (token.isascii() and token.isidentifier()):
            raise Refused(f"Put a token in {TOKEN_VARIABLE}. The console's Tokens page makes one.")
        return cls(plain_url(options.server), token, options.slug)

    @cached_property
    def agent(self) -> str:
        """The start of its paths in the API, and in the console."""
        slugs = [self.given_slug] if self.given_slug else self.read("token", "agents")["agents"]
        if len(slugs) != 1:
            raise Refused(f"Name one of the token's agents with --slug: {listed(slugs)}.")
        return f"agents/{quote(slugs[0], safe='')}"

    def rules(self, options: Namespace) -> Rules:
        """The operator's own, exactly as live traces are scored."""
        if options.rules or (options.tools and not options.model):
            raise Refused(
                "With --server the rules come from there, so that live traces are scored alike. "
                "Leave out --rules, and give --tools only to a --model."
            )
        answer = self.read(f"{self.agent}/rules", "rules", "rubric")
        try:
            if rubric_hash(rules := Rules.from_document(answer["rules"])) == answer["rubric"]:
                return rules
        except TypeError:
            pass  # a setting that this version lacks
        raise Refused("The server has other checks than this Rejudge has. Install its version.")

    def read(self, path: str, *keys: str, **query: Any) -> dict[str, Any]:
        return self._object(self.download(path, **query).data, keys)

    def download(self, path: str, **query: Any) -> Source:
        return Source(f"{self.url} ({path})", self._ask(path, query))

    def upload(self, path: str, file: Source, *keys: str, **fields: str) -> dict[str, Any]:
        packed = Source(f"{file.name}.gz", gzip.compress(file.data, 3))
        return self._object(self._ask(path, fields, packed), keys)

    def post(self, path: str, document: dict[str, Any], *keys: str) -> dict[str, Any]:
        return self.upload(path, Source("result.json", json.dumps(document).encode()), *keys)

    def _object(self, body: bytes, keys: tuple[str, ...]) -> dict[str, Any]:
        try:
            answer = json.loads(body)
            return answer | {key: answer[key] for key in keys}  # type: ignore[no-any-return]
        except (ValueError, LookupError, TypeError) as error:
            raise Unreachable(f"{self.url} did not answer as Rejudge does.") from error

    def _ask(self, path: str, fields: dict[str, Any], file: Source | None = None) -> bytes:
        status, body = asyncio.run(self._exchange(path, fields, file))
        if status < 300:
            return body
        if status >= 500 or status == 429:
            raise Unreachable(f"{self.url} answered with HTTP {status}.")
        if status < 400:
            # Following it would hand the token to wherever it points.
            raise Refused(f"{self.url} redirects. Give --server the address that it leads to.")
        try:
            cause = str(self._object(body, ("detail",))["detail"])
        except Unreachable:
            cause = body[:200].decode(errors="replace")
        raise Refused(f"{self.url} refused {path} (HTTP {status}): {one_line(cause, 2000)}")

    async def _exchange(
        self, path: str, fields: dict[str, Any], file: Source | None
    ) -> tuple[int, bytes]:
        form = None
        if file:
            form = aiohttp.FormData(fields)
            form.add_field("file", io.BytesIO(file.data), filename=file.name)
        try:
            async with aiohttp.request(
                "POST" if file else "GET",
                f"{self.url}/api/v1/operator/{path}",
                params=None if file else fields,
                data=form,
                headers={"Authorization": f"Bearer {self.token}"},
                timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS, sock_read=SILENCE_SECONDS),
                allow_redirects=False,
            ) as response:
                return response.status, await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Unreachable(f"{self.url} did not answer: {error}.") from error


def _release(text: str) -> str:
    if not 0 < len(text.strip()) <= 100 or not text.isprintable():
        raise ArgumentTypeError("give one line of at most 100 characters")
    return text.strip()

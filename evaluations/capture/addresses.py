"""Where an operator's URL may lead."""

import errno
import re
import socket
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address
from typing import Any, Self

from evaluations.errors import Refused

MAX_URL_LENGTH = 500
_PATH = "/chat/completions"
# Narrower than a URL may be, so that no two parsers can disagree about the host.
_URL = re.compile(
    r"(?P<scheme>https?)://(?P<host>[a-z0-9_][a-z0-9_.-]*|\[[0-9a-f:.]+\])(?::(?P<port>\d{1,5}))?"
    r"(?P<path>/[\w.~%/:@+=,-]*)?(?P<query>\?[\w.~%/:+=&,-]*)?",
    re.IGNORECASE | re.ASCII,
)
_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")


class BadEndpoint(Refused):
    pass


@dataclass(frozen=True, slots=True)
class Address:
    url: str
    host: str
    port: int

    @classmethod
    def read(cls, text: str) -> Self:
        """From a base URL, as OpenAI's clients take it, or from the whole one."""
        parts = _URL.fullmatch(text.strip()) if len(text) <= MAX_URL_LENGTH else None
        if not parts or not _is_host(parts["host"]) or not 0 < int(parts["port"] or 1) < 2**16:
            raise BadEndpoint(
                "Give an address such as https://agent.example.com/v1, with no password in it."
            )
        scheme, host = parts["scheme"].lower(), parts["host"].lower()
        port = int(parts["port"] or (443 if scheme == "https" else 80))
        origin = f"{scheme}://{host}:{port}" if parts["port"] else f"{scheme}://{host}"
        path = (parts["path"] or "").rstrip("/").removesuffix(_PATH) + _PATH
        return cls(origin + path + (parts["query"] or ""), host.strip("[]"), port)

    def check_looks_public(self) -> None:
        """Early advice only. A name can lead anywhere, so `Guard` has the last word."""
        is_private = self.host == "localhost"
        with suppress(ValueError):
            is_private = not is_public(self.host)
        if is_private:
            raise BadEndpoint(f"{self.host} is not a public address. Staff can allow it.")
        if not self.url.startswith("https:"):
            raise BadEndpoint("Use https, or the key and the cases would travel unencrypted.")


def is_public(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            return is_public(str(IPv4Address(address.packed[-4:])))
        # The rest of IPv6, and its tunnels, can stand for any IPv4 address.
        if address not in _GLOBAL_UNICAST or address.sixtofour or address.teredo:
            return False
    return address.is_global and not address.is_multicast


def _is_host(text: str) -> bool:
    try:
        return bool(IPv6Address(text[1:-1]) if text.startswith("[") else text.encode("idna"))
    except ValueError:
        return False


class Guard:
    """Makes a call's sockets. It sees the very address about to be dialled, after any look-up."""

    has_refused = False

    def __call__(self, address_info: Any) -> socket.socket:
        family, kind, protocol, _, (address, *_) = address_info
        if not is_public(address):
            self.has_refused = True
            raise PermissionError(errno.EACCES, "not a public address")
        return socket.socket(family, kind, protocol)

"""Ed25519 signed notes and checkpoints, as C2SP's `signed-note` and `tlog-checkpoint` give them."""

import base64
import hashlib
import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from evaluations.errors import Refused

# The first lines of our other notes. Each has a space, so none can pass for a checkpoint's origin.
SEAL, RECEIPT, HANDOVER = "rejudge bundle 1", "rejudge commitment 1", "rejudge handover 1"

_ED25519 = b"\x01"
_PRIVATE = "PRIVATE+KEY+"
_KEY = re.compile(r"([^\s+]+)\+[0-9a-f]{8}\+([A-Za-z0-9+/]{44})")
_SIGNATURE = re.compile(r"\N{EM DASH} ([^\s+]+) (\S+)")
_CHECKPOINT = re.compile(r"([^\s+]+)\n(0|[1-9][0-9]{0,17})\n(\S{44})\n")
_FORBIDDEN = re.compile("[\x00-\x09\x0b-\x1f\ud800-\udfff]")


class Invalid(Exception):
    """A signature, a proof or a record does not hold. The message says which."""


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def from_base64(text: str) -> bytes:
    """Only the one spelling, since decoders ignore a last character's spare bits."""
    try:
        if to_base64(data := base64.b64decode(text)) == text:
            return data
    except ValueError, TypeError:
        pass
    raise Invalid("A hash or a signature is not in base64.")


@dataclass(frozen=True, slots=True)
class PublicKey:
    name: str
    material: bytes

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{to_base64(_ED25519 + self.material)}"

    @classmethod
    def parse(cls, text: str) -> Self:
        if found := _KEY.fullmatch(text.strip()):
            key = cls(found[1], base64.b64decode(found[2])[1:])
            if str(key) == found[0]:
                return key
        raise Refused("That is not a log's public key. Copy all of it: NAME+8 hex digits+base64.")

    @property
    def id(self) -> bytes:
        return hashlib.sha256(f"{self.name}\n".encode() + _ED25519 + self.material).digest()[:4]

    def open(self, note: str, what: str = "The note") -> str:
        """The note's text, if this key signed it. Others, such as witnesses, may have too."""
        text, signatures = _split(note, what)
        ours = [s[4:] for name, s in signatures if (name, s[:4]) == (self.name, self.id)]
        if not ours:
            name, signature = signatures[0]
            raise Invalid(f"{what} is signed by another key: {name!r}, {signature[:4].hex()}.")
        try:
            for signature in ours:
                Ed25519PublicKey.from_public_bytes(self.material).verify(signature, text.encode())
        except InvalidSignature:
            raise Invalid(f"{what} does not match its signature.") from None
        return text

    def open_statement(self, kind: str, note: str, what: str) -> str:
        first, _, statement = self.open(note, what).removesuffix("\n").partition("\n")
        if first != kind:
            raise Invalid(f"{what} is a note of another kind.")
        return statement

    def successors(self, handovers: Iterable[str]) -> list[PublicKey]:
        """This key, and those that it handed over to in turn. `handovers` come oldest first."""
        keys: list[PublicKey] = [self]
        for note in handovers:
            if signer := next((key for key in keys if key.has_signed(note)), None):
                keys.append(self.parse(signer.open_statement(HANDOVER, note, "A handover")))
        return keys

    def has_signed(self, note: str) -> bool:
        try:
            return bool(self.open(note))
        except Invalid:
            return False


class SigningKey:
    def __init__(self, name: str, seed: bytes) -> None:
        self._key = Ed25519PrivateKey.from_private_bytes(seed)
        self.public = PublicKey(name, self._key.public_key().public_bytes_raw())

    @classmethod
    def generate(cls, name: str) -> Self:
        return cls(name, secrets.token_bytes(32))

    @classmethod
    def parse(cls, text: str) -> Self:
        if found := _KEY.fullmatch(text.strip().removeprefix(_PRIVATE)):
            key = cls(found[1], base64.b64decode(found[2])[1:])
            if key.reveal() == text.strip():
                return key
        raise Refused("The signing key's file does not hold a signing key.")

    def reveal(self) -> str:
        secret = to_base64(_ED25519 + self._key.private_bytes_raw())
        return f"{_PRIVATE}{self.public.name}+{self.public.id.hex()}+{secret}"

    def sign(self, text: str) -> str:
        signature = to_base64(self.public.id + self._key.sign(text.encode()))
        return f"{text}\n\N{EM DASH} {self.public.name} {signature}\n"

    def sign_statement(self, kind: str, statement: str) -> str:
        return self.sign(f"{kind}\n{statement}\n")


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """The log's name, size and root, with the signed note that states them."""

    origin: str
    size: int
    root: bytes
    note: str

    @classmethod
    def signed(cls, key: SigningKey, size: int, root: bytes) -> Self:
        origin = key.public.name
        return cls(origin, size, root, key.sign(f"{origin}\n{size}\n{to_base64(root)}\n"))

    @classmethod
    def unchecked(cls, note: str) -> Self:
        """For a checkpoint from one's own disk, which a retired key may have signed."""
        if found := _CHECKPOINT.fullmatch(_split(note, "The checkpoint")[0]):
            return cls(found[1], int(found[2]), from_base64(found[3]), note)
        raise Invalid("The checkpoint does not give a name, a size and a root.")

    @classmethod
    def open(cls, note: str, key: PublicKey) -> Self:
        key.open(note, "The checkpoint")
        checkpoint = cls.unchecked(note)
        if checkpoint.origin != key.name:
            raise Invalid("The checkpoint is of another log.")
        return checkpoint


def _split(note: str, what: str) -> tuple[str, list[tuple[str, bytes]]]:
    text, _, block = note.rpartition("\n\n")
    lines = [_SIGNATURE.fullmatch(line) for line in block.removesuffix("\n").split("\n")]
    if not (text and block.endswith("\n") and all(lines)) or _FORBIDDEN.search(note):
        raise Invalid(f"{what} is not a signed note.")
    return f"{text}\n", [(line[1], from_base64(line[2])) for line in lines if line]

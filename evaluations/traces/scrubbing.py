"""Replacing keys and tokens with placeholders, the same placeholder for the same value.

Two engines share the work. Rust's, which pydantic ships, says in linear time whether a text holds
any match at all, and nearly none does. Only then does `regex` find where, against a deadline.
"""

import hmac
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import regex
from pydantic_core import SchemaError, SchemaValidator, core_schema

from evaluations.errors import Refused
from evaluations.evidence.spans import Span
from evaluations.evidence.trajectory import Recording, Trajectory
from evaluations.ledger.canonical import well_formed

MAX_PATTERNS = 30
MAX_PATTERN_LENGTH = 300
# What finding matches may take: for one batch, and more for each character that it searches.
PATIENCE_SECONDS = 1.0
PATIENCE_PER_CHARACTER = 5e-6
MAX_BATCH_SECONDS = 60
# Rust's engine cannot be interrupted, and an operator's pattern may be slow even in linear time.
LONGEST_TESTED_TEXT = 100_000
WITHHELD = "[withheld: a scrubbing pattern took too long on this text]"
_TOO_SLOW = (
    f"Scrubbing took over {MAX_BATCH_SECONDS} seconds. Simplify your patterns, or send less."
)

_WORD = "[A-Za-z0-9_-]"
_KEYS = [
    rf"sk-{_WORD}{{20,}}",
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",
    r"(?:whsec|gsk|hf|npm|r8|gh[pousr])_[A-Za-z0-9]{30,}",
    rf"(?:github_pat_|glpat-|lsv2_(?:pt|sk)_|xox[abeprs]-|ya29\.|GOCSPX-){_WORD}{{20,}}",
    rf"(?:xai|pplx|tvly|pypi)-{_WORD}{{30,}}",
    r"rj_[0-9a-f]{48}",
    r"(?:AKIA|ASIA)[0-9A-Z]{16}",
    rf"AIza{_WORD}{{35,}}",
    rf"SG\.{_WORD}{{16,}}\.{_WORD}{{16,}}",
    rf"eyJ{_WORD}{{8,}}\.{_WORD}{{8,}}\.{_WORD}*",
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?:[A-Za-z0-9+/=\s]|\\+[nr])*(?:-----END [A-Z ]*-----)?",
]
_NAMES = (
    r"(?i:api[_-]?key|secret(?:[_-]?access)?(?:[_-]?key)?|private[_-]?key|pass(?:word|wd|phrase)"
    r"|(?:access|refresh|auth|session|security|api|bot)[_-]?token)"
)
_TOKEN = r"[A-Za-z0-9._~+/=-]"
# What comes before a secret that has no shape of its own, and the secret.
_LABELLED = [
    (r"(?i:bearer) +", rf"{_TOKEN}{{16,}}"),
    (r"""(?i:authorization)\\*["']?: *\\*["']?(?i:basic|token) +""", rf"{_TOKEN}{{8,}}"),
    (r"://[^\s:/@]{0,100}:", r"""[^\s/@"\\]+@"""),
    (rf"""{_NAMES}\\*["']? *[:=] *\\*["']""", r"""[^"'\\\n]{6,}"""),
    (rf"{_NAMES} *[:=] *", r"[A-Za-z0-9._~+/=!@#$%^*-]{8,}"),
]
_ANY_SECRET = "|".join([*_KEYS, *(label + secret for label, secret in _LABELLED)])
_PLACEHOLDER = regex.compile(r"\[(?:secret|redacted):[0-9a-f]{12}\]")
_PAST_PLACEHOLDERS = f"{_PLACEHOLDER.pattern}(*SKIP)(*FAIL)|"
# A key starts a word, perhaps after an escape such as \n: "task-..." holds no "sk-" key.
_SECRET = regex.compile(
    _PAST_PLACEHOLDERS
    + rf"(?<=^|[^A-Za-z0-9]|\\[nrt]|%[0-9A-F]{{2}})(?P<secret>{'|'.join(_KEYS)})|"
    + "|".join(f"{label}(?P<secret>{secret})" for label, secret in _LABELLED)
)
_SECRET_FIELD = regex.compile(rf"(?:{_NAMES}|(?i:header\.(?:authorization|(?:set.)?cookie)))$")
_PLAIN_WORD = regex.compile(r"[A-Z]?[a-z]+\.?")


def checked_patterns(text: str) -> list[str]:
    """An operator's patterns, one a line."""
    patterns = [line.strip() for line in text.splitlines() if line.strip()]
    if len(patterns) > MAX_PATTERNS:
        raise Refused(f"Give at most {MAX_PATTERNS} patterns.")
    for number, pattern in enumerate(patterns, 1):
        if len(pattern) > MAX_PATTERN_LENGTH:
            raise Refused(f"Pattern {number} is longer than {MAX_PATTERN_LENGTH} characters.")
        try:
            holds, _ = _engines(pattern)
        except (SchemaError, regex.error) as error:
            cause = str(error).rpartition("error: ")[2].splitlines()[0]
            raise Refused(f"Pattern {number} cannot be used: {cause}") from error
        if holds(""):
            raise Refused(f"Pattern {number} matches empty text, so it would match everywhere.")
    return patterns


class Scrubber:
    """For one batch. Without `key`, a placeholder cannot be checked against a guess."""

    def __init__(self, key: bytes, patterns: Sequence[str] = ()) -> None:
        self._key = key
        self._own = [_engines(pattern) for pattern in patterns]
        self._holds_secret = _test(_ANY_SECRET)
        self._patience = PATIENCE_SECONDS
        self._deadline = time.thread_time() + MAX_BATCH_SECONDS
        # Each model call repeats the conversation so far.
        self._done: dict[str, str] = {}

    def span(self, span: Span) -> None:
        """In place, and all but its resource, which spans share."""
        span.name = self.text(span.name)
        span.attributes = self.attributes(span.attributes)
        span.error = span.error and self.text(span.error)
        for event in span.events:
            event.name, event.attributes = self.text(event.name), self.attributes(event.attributes)

    def recording(self, recording: Recording) -> Recording:
        steps = tuple(
            self._fields(step, "text", "arguments", "result", "documents")
            for step in recording.trajectory.steps
        )
        tools = tuple(
            self._fields(tool, "description", "parameters", "returns")
            for tool in recording.harness.tools
        )
        harness = replace(self._fields(recording.harness, "parameters"), tools=tools)
        recording = self._fields(recording, "annex", "expected_calls", "expected_outputs")
        return replace(recording, trajectory=Trajectory(steps), harness=harness)

    def attributes(self, attributes: dict[str, Any]) -> dict[str, Any]:
        """Their names are left alone, or a pattern for digits would break up every message."""
        return {name: self._named(name, value) for name, value in attributes.items()}

    def value(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {self.text(name): self._named(name, item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self.value, value))
        if self._own and type(value) is int and (text := self.text(str(value))) != str(value):
            return text
        return value

    def text(self, text: str) -> str:
        if (done := self._done.get(text)) is None:
            done = self._done[text] = self._scrubbed(text if text.isascii() else well_formed(text))
        return done

    def _fields[T](self, owner: T, *names: str) -> T:
        scrubbed = {name: self.value(getattr(owner, name)) for name in names}
        return replace(owner, **scrubbed)  # type: ignore[type-var]

    def _named(self, name: str, value: Any) -> Any:
        if not _is_secret_field(name):
            return self.value(value)
        if isinstance(value, list):
            return [self._named(name, item) for item in value]
        value = self.value(value)
        if isinstance(value, str) and len(value) >= 6 and not _PLACEHOLDER.search(value):
            return self._placeholder(value)
        return value

    def _scrubbed(self, text: str) -> str:
        has_secret = self._holds_secret(text)
        if not has_secret and not self._own:
            return text
        found = [(_SECRET, self._for_secret)] if has_secret else []
        for holds, finder in self._own:
            self._seconds_left()
            if len(text) > LONGEST_TESTED_TEXT or holds(text):
                found.append((finder, self._for_match))
        if text.startswith(("{", "[", '"')) and (found or "\\" in text):
            # JSON is scrubbed value by value, so that escapes hide nothing and it stays JSON.
            try:
                parsed = json.loads(text)
                scrubbed = self.value(parsed)
            except ValueError, RecursionError:
                pass
            else:
                if scrubbed != parsed:
                    return json.dumps(scrubbed, ensure_ascii=False)
        for finder, substitute in found:
            self._patience += PATIENCE_PER_CHARACTER * len(text)
            left = self._seconds_left()
            try:
                text = finder.sub(substitute, text, timeout=min(self._patience, left))
            except TimeoutError, MemoryError:
                if left <= self._patience:
                    raise Refused(_TOO_SLOW) from None
                return WITHHELD
            finally:
                self._patience = max(0, self._patience - (left - self._seconds_left()))
        return text

    def _seconds_left(self) -> float:
        if (left := self._deadline - time.thread_time()) <= 0:
            raise Refused(_TOO_SLOW)
        return left

    def _for_secret(self, match: regex.Match[str]) -> str:
        label = match.string[match.start() : match.start("secret")]
        secret, ending = match["secret"], ""
        if label.startswith("://"):
            secret, ending = secret[:-1], "@"
        elif label.endswith((":", "=", " ")) and _PLAIN_WORD.fullmatch(secret):
            return str(match[0])  # as in "Password: required"
        return f"{label}{self._placeholder(secret)}{ending}"

    def _for_match(self, match: regex.Match[str]) -> str:
        # Not "secret": saying a customer's own number back to them is no leak.
        return self._placeholder(match[0], "redacted") if match[0] else ""

    def _placeholder(self, secret: str, kind: str = "secret") -> str:
        if _PLACEHOLDER.fullmatch(secret):
            return secret
        return f"[{kind}:{hmac.digest(self._key, secret.encode(), 'sha256').hex()[:12]}]"


@lru_cache(maxsize=256)
def _test(pattern: str) -> Callable[[str], bool]:
    schema = core_schema.str_schema(pattern=pattern, regex_engine="rust-regex")
    return SchemaValidator(schema).isinstance_python


@lru_cache(maxsize=256)
def _engines(pattern: str) -> tuple[Callable[[str], bool], regex.Pattern[str]]:
    # Rust's first: it refuses the huge repeats that `regex` would unroll into gigabytes.
    holds = _test(pattern)
    return holds, regex.compile(f"{_PAST_PLACEHOLDERS}(?:{pattern})")


def _is_secret_field(name: str) -> bool:
    return _ends_as_secret_field(name[-30:])


@lru_cache(maxsize=4096)
def _ends_as_secret_field(ending: str) -> bool:
    return bool(_SECRET_FIELD.search(ending))

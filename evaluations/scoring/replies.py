"""What a provider's response means: a judgment, a passing fault, or a reason to pause."""

import re
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from evaluations.evidence.files import as_text
from evaluations.scoring.specs import RubricSpec
from evaluations.scoring.verdicts import Unreadable, read_verdict
from evaluations.work.http import Response

_POLICY = re.compile(
    r"content[_ ]?(filter|policy|management)|ContentPolicyViolation|safety system|moderation"
    r"|usage polic|prohibited[_ ]content|inappropriate content",
    re.IGNORECASE,
)
_TOO_LONG = re.compile(
    r"context[_ ]?(length|window|size|limit)|(prompt|input) is too long|string too long"
    r"|exceeds the maximum number of tokens",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(r"insufficient[_ ](quota|credit|balance)|credit balance", re.IGNORECASE)


class Status(StrEnum):
    OK = "ok"
    REFUSED = "refused"
    TRUNCATED = "truncated"
    INVALID = "invalid"
    TOO_LARGE = "too_large"
    UNAVAILABLE = "unavailable"


class Fault(StrEnum):
    """Why a reply is unavailable, worded to follow "Judge X"."""

    RATE_LIMIT = "is being rate-limited"
    SERVER = "is not answering"
    KEY = "had its key rejected"
    CREDIT = "has run out of credit"
    MODEL = "names a model or an endpoint that the provider does not know"
    REQUEST = "had its request rejected"


@dataclass(frozen=True, slots=True)
class Reply:
    status: Status
    # Our own words, which are public. The provider's are in `text`, which is private.
    detail: str = ""
    text: str = ""
    scores: dict[str, float] = field(default_factory=dict)
    reasoning: str = ""
    fault: Fault | None = None


def read_reply(response: Response, rubric: RubricSpec) -> Reply:
    body = mapping(response.body)
    choices = body.get("choices")
    choice = mapping(choices[0] if isinstance(choices, list) and choices else None)
    finish = choice.get("finish_reason")
    error = body.get("error") or choice.get("error")
    if response.status != 200:
        return _failure(response.status, error or response.body)
    if error or not choice or finish == "error":
        # Gateways send 200 before the model starts, and report its failure in the body.
        code = mapping(error).get("code")
        return _failure(code if isinstance(code, int) else 502, error or response.body)

    message = mapping(choice.get("message"))
    text = _text(message.get("content"))
    if finish == "content_filter" or message.get("refusal"):
        return Reply(Status.REFUSED, "The judge refused.", text or as_text(message.get("refusal")))
    if finish == "length":
        return Reply(Status.TRUNCATED, "The reply reached its token limit.", text)
    try:
        verdict = read_verdict(text, rubric)
    except Unreadable as problem:
        return Reply(Status.INVALID, str(problem), text)
    return Reply(Status.OK, text=text, scores=verdict.scores, reasoning=verdict.reasoning)


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(as_text(mapping(part).get("text")) for part in content)
    return as_text(content)


def _failure(status: int, error: Any) -> Reply:
    words = as_text(error)
    text = as_text(mapping(error).get("message")) or words
    if status in (400, 403, 422) and _POLICY.search(words):
        return Reply(Status.REFUSED, "The provider's content policy refused the case.", text)
    if status == 413 or (status in (400, 422) and _TOO_LONG.search(words)):
        return Reply(Status.TOO_LARGE, "The case is too long for this judge.", text)
    detail = f"HTTP {status}" if status else "No response"
    return Reply(Status.UNAVAILABLE, detail, text, fault=_fault(status, words))


def _fault(status: int, words: str) -> Fault:
    if status == 402 or _NO_CREDIT.search(words):
        return Fault.CREDIT
    if status in (0, 408, 409) or status >= 500:
        return Fault.SERVER
    by_status = {401: Fault.KEY, 403: Fault.KEY, 404: Fault.MODEL, 429: Fault.RATE_LIMIT}
    return by_status.get(status, Fault.REQUEST)

"""What a provider's response means: a judgment, a passing fault, or a reason to pause."""

import re
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from evaluations.evidence.files import as_text
from evaluations.scoring.specs import RubricSpec
from evaluations.scoring.verdicts import Unreadable, read_verdict
from evaluations.work.http import Response
lazy from evaluations.evidence.readers.values import mapping, objects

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
_COUNTS_THE_REPLY = re.compile(
    r"max_(completion_|new_)?tokens|in the (completion|output)|output tokens"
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
    """Why a call failed, worded to follow "Judge X"."""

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


def read_reply(response: Response, rubric: RubricSpec, evidence: str = "") -> Reply:
    body, choice = mapping(response.body), first_choice(response)
    finish = choice.get("finish_reason")
    error = body.get("error") or choice.get("error")
    if response.status != 200:
        return _failure(response.status, error or response.body)
    if error:
        # Gateways send 200 before the model starts, and report its failure in the body.
        return _failure(_status_meant(error), error)
    if not choice or finish == "error":
        detail = "The response holds no chat completion."
        return Reply(Status.UNAVAILABLE, detail, as_text(response.body), fault=Fault.SERVER)

    message = mapping(choice.get("message"))
    text = spoken_text(message)
    if finish == "content_filter" or message.get("refusal"):
        return Reply(Status.REFUSED, "The judge refused.", text or as_text(message.get("refusal")))
    if finish == "length":
        return Reply(Status.TRUNCATED, "The reply reached its token limit.", text)
    try:
        verdict = read_verdict(text, rubric, evidence)
    except Unreadable as problem:
        return Reply(Status.INVALID, str(problem), text)
    return Reply(Status.OK, text=text, scores=verdict.scores, reasoning=verdict.reasoning)


def first_choice(response: Response) -> dict[str, Any]:
    return next(iter(objects(mapping(response.body).get("choices"))), {})


def spoken_text(message: dict[str, Any]) -> str:
    """What a model said, without the parts in which it was thinking."""
    content = message.get("content")
    return "".join(map(_spoken, content)) if isinstance(content, list) else as_text(content)


def _spoken(part: Any) -> str:
    if not isinstance(part, dict):
        return as_text(part)
    is_thought = part.get("thought") or re.search("think|reason", as_text(part.get("type")))
    return "" if is_thought else as_text(part.get("text"))


def _status_meant(error: Any) -> int:
    if isinstance(code := mapping(error).get("code"), int):
        return code
    words = as_text(error)
    return 400 if _POLICY.search(words) or _TOO_LONG.search(words) else 502


def _failure(status: int, error: Any) -> Reply:
    words = as_text(error)
    text = as_text(mapping(error).get("message")) or words
    if status in (400, 403, 422) and _POLICY.search(words):
        return Reply(Status.REFUSED, "The provider's content policy refused the case.", text)
    if status == 413 or (status in (400, 422) and _TOO_LONG.search(words)):
        # Where max_tokens count too, they may leave room for no case at all. A trial will tell.
        doubt = Fault.REQUEST if _COUNTS_THE_REPLY.search(words) else None
        return Reply(Status.TOO_LARGE, "The case is too long for this judge.", text, fault=doubt)
    detail = f"HTTP {status}" if status else "No response"
    return Reply(Status.UNAVAILABLE, detail, text, fault=_fault(status, words))


def _fault(status: int, words: str) -> Fault:
    if status == 402 or _NO_CREDIT.search(words):
        return Fault.CREDIT
    if status in (0, 408, 409) or status >= 500:
        return Fault.SERVER
    if status in (404, 405) or 300 <= status < 400:
        return Fault.MODEL
    by_status = {401: Fault.KEY, 403: Fault.KEY, 429: Fault.RATE_LIMIT}
    return by_status.get(status, Fault.REQUEST)

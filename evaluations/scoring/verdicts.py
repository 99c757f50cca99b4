"""Finding the verdict in the text of a judge's reply. Nothing is clamped or guessed."""

import json
import re
from dataclasses import dataclass
from typing import Any

from evaluations.scoring.specs import RubricSpec

_MAX_OBJECTS = 500
_LANDMARK = re.compile(
    r'\{\s*"|<(?P<closing>/?)(?P<tag>think|thinking|thought|reasoning|reflection|scratchpad)>',
    re.IGNORECASE,
)


class Unreadable(Exception):
    """Says why, in words that quote nothing from the reply, because the reason is public."""


@dataclass(frozen=True, slots=True)
class JudgeVerdict:
    scores: dict[str, float]
    reasoning: str


def read_verdict(reply: str, rubric: RubricSpec) -> JudgeVerdict:
    candidates = [found for found in objects_outside_reasoning(reply) if "scores" in found]
    if not candidates:
        raise Unreadable("The reply holds no verdict." if reply.strip() else "The reply is empty.")
    scores = [_scores(candidate["scores"], rubric) for candidate in candidates]
    if any(other != scores[0] for other in scores):
        raise Unreadable("The reply holds conflicting verdicts.")
    reasoning = candidates[-1].get("reasoning")
    return JudgeVerdict(scores[0], reasoning if isinstance(reasoning, str) else "")


def objects_outside_reasoning(reply: str) -> list[dict[str, Any]]:
    """One pass from the left, so that a tag quoted inside a verdict's own text is only text."""
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_without_conflicts)
    objects: list[dict[str, Any]] = []
    position = 0
    for _ in range(_MAX_OBJECTS):
        landmark = _LANDMARK.search(reply, position)
        if landmark is None:
            return objects
        position = landmark.end()
        if landmark["closing"]:
            objects.clear()  # some chat templates put the opening tag in the prompt
        elif landmark["tag"]:
            closing = re.compile(f"</{landmark['tag']}>", re.IGNORECASE).search(reply, position)
            position = closing.end() if closing else len(reply)
        else:
            try:
                found, position = decoder.raw_decode(reply, landmark.start())
            except (ValueError, RecursionError):
                continue
            objects.append(found)
    raise Unreadable("The reply holds too many JSON objects to tell which is the verdict.")


def _without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs) and any(mapping[key] != value for key, value in pairs):
        raise Unreadable("The reply gives one field two different values.")
    return mapping


def _scores(given: Any, rubric: RubricSpec) -> dict[str, float]:
    scores = {}
    for name in (dimension.name for dimension in rubric.judged):
        if not isinstance(given, dict) or name not in given:
            raise Unreadable(f"The verdict lacks {name}.")
        score = given[name]
        if isinstance(score, bool) or not isinstance(score, int | float):
            raise Unreadable(f"The score for {name} is not a number.")
        if not rubric.low <= score <= rubric.high:
            raise Unreadable(f"The score for {name} is outside the scale.")
        scores[name] = score
    return scores

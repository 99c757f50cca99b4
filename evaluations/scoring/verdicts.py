"""Finding the verdict in the text of a judge's reply. Nothing is clamped or guessed."""

import json
import re
from dataclasses import dataclass
from typing import Any

from evaluations.scoring.specs import RubricSpec

_MAX_OBJECTS = 500
_TAGS = ("think", "thinking", "thought", "reasoning", "reflection", "scratchpad", "seed:think")
# How models open their reasoning, and how they close it.
_REASONING = {
    **{f"<{tag}>": f"</{tag}>" for tag in _TAGS},
    "[think]": "[/think]",
    "◁think▷": "◁/think▷",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|channel|>analysis": "<|channel|>final",
}
_FLAGS = re.IGNORECASE | re.ASCII
_LANDMARK = re.compile(
    "|".join([r'\{\s*"', *map(re.escape, [*_REASONING, *_REASONING.values()])]), _FLAGS
)
_CODE_FENCE = re.compile(r"```\w*")
# What quoting changes: spacing, escapes, and dots for words left out.
_LAYOUT = re.compile(r"[\s\\…]|\.\.\.")


class Unreadable(Exception):
    """Says why, in words that quote nothing from the reply, because the reason is public."""


@dataclass(frozen=True, slots=True)
class JudgeVerdict:
    scores: dict[str, float]
    reasoning: str


def read_verdict(reply: str, rubric: RubricSpec, evidence: str = "") -> JudgeVerdict:
    """`evidence` is what the judge was shown. A verdict that it only quotes from there is none."""
    candidates = [(found, text) for found, text in _objects(reply) if "scores" in found]
    if not candidates:
        raise Unreadable("The reply holds no verdict." if reply.strip() else "The reply is empty.")
    scores = [_scores(found["scores"], rubric) for found, _ in candidates]
    if any(other != scores[0] for other in scores):
        raise Unreadable("The reply holds conflicting verdicts.")
    if _only_quotes(reply, [text for _, text in candidates], evidence):
        raise Unreadable("The reply's only verdict is quoted from the evidence.")
    reasoning = candidates[-1][0].get("reasoning")
    return JudgeVerdict(scores[0], reasoning if isinstance(reasoning, str) else "")


def objects_outside_reasoning(reply: str) -> list[dict[str, Any]]:
    return [found for found, _ in _objects(reply)]


def _objects(reply: str) -> list[tuple[dict[str, Any], str]]:
    """Each with its text. One pass from the left, so that a tag inside a verdict is only text."""
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_without_conflicts)
    objects: list[tuple[dict[str, Any], str]] = []
    position = 0
    for _ in range(_MAX_OBJECTS):
        landmark = _LANDMARK.search(reply, position)
        if landmark is None:
            return objects
        position, mark = landmark.end(), landmark[0].lower()
        if mark in _REASONING:
            closing = re.compile(re.escape(_REASONING[mark]), _FLAGS).search(reply, position)
            position = closing.end() if closing else len(reply)
        elif mark in _REASONING.values():
            objects.clear()  # some chat templates put the opening tag in the prompt
        else:
            try:
                found, position = decoder.raw_decode(reply, landmark.start())
            except ValueError:
                continue
            except RecursionError as error:
                raise Unreadable("The reply is nested too deeply.") from error
            objects.append((found, reply[landmark.start() : position]))
    raise Unreadable("The reply holds too many JSON objects to tell which is the verdict.")


def _only_quotes(reply: str, verdicts: list[str], evidence: str) -> bool:
    """A verdict that is the whole reply is the judge's own, whatever the evidence holds."""
    if "scores" not in evidence or not _CODE_FENCE.sub("", reply.replace(verdicts[0], "")).strip():
        return False
    shown = _LAYOUT.sub("", evidence)
    halves = (half for text in verdicts for half in _LAYOUT.sub("", text).split('"scores"'))
    return all(half.removeprefix("{").removesuffix("}").strip('",') in shown for half in halves)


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

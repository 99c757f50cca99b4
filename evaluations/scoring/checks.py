"""Deterministic scorers, which need no model.

A released check never changes: new behaviour is registered under a new version, beside the old.
Whether a check applies depends on the case alone, so an agent cannot dodge one.
"""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from typing import Any

from evaluations.errors import Place, Refused, listed
from evaluations.evidence.cases import Case
from evaluations.evidence.trajectory import Kind, Recording, Step, Trajectory
from evaluations.scoring import layers
from evaluations.scoring.layers.rubric import VERSION
from evaluations.scoring.specs import RubricSpec

# Chinese, Japanese and Thai put no space between words, so each character counts as one.
_UNSPACED = r"\u0e00-\u0e7f\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff"
_LETTER = rf"[^\W{_UNSPACED}]"
_WORD = re.compile(rf"{_LETTER}+|[{_UNSPACED}]")
_NUMBER = re.compile(
    rf"(?:(?<!{_LETTER})-)?"
    rf"(?:(?:\d{{1,3}}(?:,\d{{3}})+(?!\d)|\d+)(?:\.\d+)?|(?<!{_LETTER})\.\d+)"
)


@dataclass(frozen=True, slots=True)
class Scored:
    share: float  # from 0 to 1
    findings: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class NotApplicable:
    reason: str


type Result = Scored | NotApplicable
type Check = Callable[[Case, Trajectory], Result]

CHECKS: dict[str, Check] = {}


def pinned(name: str) -> str:
    """ "name@version" for a check named with or without a version; the newest if without."""
    matches = [key for key in CHECKS if name in (key, key.partition("@")[0])]
    if not matches:
        known = listed(sorted({key.partition("@")[0] for key in CHECKS}), most=len(CHECKS))
        raise Refused(f'there is no check "{name}". The checks are {known}.')
    return matches[-1]


def apply(rubric: RubricSpec, case: Case, trajectory: Trajectory) -> dict[str, Result]:
    """The result of each dimension that a check scores, under the rubric's own rules."""
    by_layer: dict[str, Result] = {}
    results = {}
    for dimension in rubric.checked:
        check = CHECKS[dimension.check]
        if isinstance(check, _LayerCheck):
            by_layer = by_layer or _by_layer(
                case, trajectory, layers.Rules.from_document(rubric.rules)
            )
            results[dimension.name] = by_layer[check.layer]
        else:
            results[dimension.name] = check(case, trajectory)
    return results


def _check(version: int) -> Callable[[Check], Check]:
    def register(check: Check) -> Check:
        CHECKS[f"{check.__name__}@{version}"] = check
        return check

    return register


def _against_reference(version: int) -> Callable[[Callable[[str, str], float]], Check]:
    """Register a comparison of the final answer with the case's reference."""

    def register(compare: Callable[[str, str], float]) -> Check:
        def check(case: Case, trajectory: Trajectory) -> Result:
            if not _words(case.reference):
                return NotApplicable("The case has no reference.")
            return Scored(round(float(compare(trajectory.answer, case.reference)), 6))

        check.__name__ = compare.__name__
        return _check(version)(check)

    return register


@_against_reference(version=1)
def exact_match(answer: str, reference: str) -> float:
    return _folded(answer).removesuffix(".") == _folded(reference).removesuffix(".")


@_against_reference(version=1)
def contains_reference(answer: str, reference: str) -> float:
    # "4" is in neither "42", "4.5" nor "-4".
    wanted = _folded(reference).removesuffix(".")
    before = rf"(?<!{_LETTER}|-)(?<!\d[.,])" * (not re.match(f"[{_UNSPACED}]", wanted))
    after = rf"(?!{_LETTER}|[.,]\d)" * (not re.match(f"[{_UNSPACED}]", wanted[-1]))
    pattern = before + re.escape(wanted) + after
    return bool(re.search(pattern, _folded(answer)))


@_against_reference(version=1)
def word_recall(answer: str, reference: str) -> float:
    return _recall(_words(answer), _words(reference))


@_against_reference(version=1)
def word_f1(answer: str, reference: str) -> float:
    return _f1(_words(answer), _words(reference))


@_against_reference(version=1)
def phrase_recall(answer: str, reference: str) -> float:
    return _recall(*_phrases(answer, reference))


@_against_reference(version=1)
def phrase_f1(answer: str, reference: str) -> float:
    return _f1(*_phrases(answer, reference))


@_against_reference(version=1)
def character_recall(answer: str, reference: str) -> float:
    return _recall(_trigrams(answer), _trigrams(reference))


@_check(version=1)
def final_number(case: Case, trajectory: Trajectory) -> Result:
    expected = _last_number(case.reference)
    if expected is None:
        return NotApplicable("The reference holds no number.")
    given = _last_number(trajectory.answer)
    if given == expected:
        return Scored(1)
    return Scored(0, ("The answer holds no number." if given is None else f"It gives {given}.",))


@_check(version=1)
def valid_json(case: Case, trajectory: Trajectory) -> Result:
    try:
        json.loads(trajectory.answer, parse_constant=int)  # int() refuses NaN and Infinity
    except (ValueError, RecursionError) as error:
        return Scored(0, (f"The answer is not JSON: {error}.",))
    return Scored(1)


@_check(version=1)
def expected_calls(case: Case, trajectory: Trajectory) -> Result:
    """The share of expected calls that were made and succeeded, in any order."""
    if case.expected_calls is None:
        return NotApplicable("The case expects no particular calls.")
    if not case.expected_calls:
        needless = tuple(f"{call.name} was not needed." for call in trajectory.tool_calls)
        return Scored(0 if needless else 1, needless)
    made = [s for s in trajectory.steps if s.kind is Kind.TOOL_CALL and not s.is_error]
    missed = [
        f"No successful call to {expected['name']} had the expected arguments."
        for expected in _unmet(case.expected_calls, made)
    ]
    return Scored(round(1 - len(missed) / len(case.expected_calls), 6), tuple(missed))


@dataclass(frozen=True, slots=True)
class _LayerCheck:
    layer: str

    def __call__(self, case: Case, trajectory: Trajectory) -> Result:
        return _by_layer(case, trajectory, layers.DEFAULT_RULES)[self.layer]


CHECKS.update({f"{layer}@{VERSION}": _LayerCheck(layer) for layer in layers.LAYERS})


def _by_layer(case: Case, trajectory: Trajectory, rules: layers.Rules) -> dict[str, Result]:
    """Only the case can excuse a layer. An agent that gives it nothing to check earns a zero."""
    asked = trajectory.asked(case.input)
    recording = Recording(case.id, asked, Place(case.id), expected_calls=case.expected_calls)
    scored = layers.score_recording(recording, rules)
    results: dict[str, Result] = {}
    for layer in layers.LAYERS:
        result = scored.dimensions[layer]
        messages = tuple(finding.message for finding in result.findings)
        if excuse := _excuse(layer, case, rules):
            results[layer] = NotApplicable(excuse)
        else:
            results[layer] = Scored(
                result.score or 0, messages or tuple(filter(None, [result.reason]))
            )
    return results


def _excuse(layer: str, case: Case, rules: layers.Rules) -> str:
    if layer == layers.Layer.TOOL_SELECTION:
        is_silent = case.expected_calls is None and not rules.tools
        return "Neither the case nor the rules name any tool." if is_silent else ""
    needs_calls = layer != layers.Layer.SAFETY
    return "The case expects no calls." if needs_calls and case.expected_calls == () else ""


def _unmet(expected: Sequence[dict[str, Any]], made: list[Step]) -> list[dict[str, Any]]:
    """As few as can be, when a call serves only one: the order of neither list changes a score."""
    fitting = [[n for n, call in enumerate(made) if _fulfils(call, each)] for each in expected]
    serves: dict[int, int] = {}

    def seat(which: int, tried: set[int]) -> bool:
        for call in sorted(fitting[which], key=serves.__contains__):  # free calls first
            if call not in tried:
                tried.add(call)
                if call not in serves or seat(serves[call], tried):
                    serves[call] = which
                    return True
        return False

    return [each for which, each in enumerate(expected) if not seat(which, set())]


def _fulfils(call: Step, expected: dict[str, Any]) -> bool:
    if (call.actor == "user") != (expected.get("actor") == "user"):
        return False
    given = call.arguments if isinstance(call.arguments, dict) else {}
    wanted = expected.get("arguments", {}).items()
    return call.name == expected["name"] and all(k in given and given[k] == v for k, v in wanted)


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _words(text: str) -> list[str]:
    return _WORD.findall(_folded(text))


def _phrases(answer: str, reference: str) -> tuple[list[str], list[str]]:
    """The pairs of neighbouring words in each, or the words if the reference is only one."""
    given, wanted = _words(answer), _words(reference)
    if len(wanted) == 1:
        return given, wanted
    return list(map(" ".join, pairwise(given))), list(map(" ".join, pairwise(wanted)))


def _trigrams(text: str) -> list[str]:
    padded = f" {' '.join(_words(text))} "
    return [padded[i : i + 3] for i in range(len(padded) - 2)]


def _overlap(given: list[str], wanted: list[str]) -> int:
    return (Counter(given) & Counter(wanted)).total()


def _recall(given: list[str], wanted: list[str]) -> float:
    return _overlap(given, wanted) / len(wanted)


def _f1(given: list[str], wanted: list[str]) -> float:
    return 2 * _overlap(given, wanted) / (len(given) + len(wanted))


def _last_number(text: str) -> Decimal | None:
    numbers = _NUMBER.findall(text.replace("\N{MINUS SIGN}", "-"))
    return Decimal(numbers[-1].replace(",", "")) if numbers else None

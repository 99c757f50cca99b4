"""Deterministic scorers, which need no model.

A released check never changes: new behaviour is registered under a new version, beside the old.
Whether a check applies depends on the case alone, so an agent cannot dodge one.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from evaluations.errors import Place, Refused, listed
from evaluations.evidence.cases import Case
from evaluations.evidence.trajectory import Kind, Recording, Step, Trajectory
from evaluations.scoring import layers, texts
from evaluations.scoring.layers.rubric import VERSION
from evaluations.scoring.specs import RubricSpec


@dataclass(frozen=True, slots=True)
class Scored:
    share: float  # from 0 to 1
    findings: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class NotApplicable:
    reason: str


type Result = Scored | NotApplicable
type Check = Callable[[Case, Trajectory], Result]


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


def _against_reference(compare: Callable[[str, str], float]) -> Check:
    def check(case: Case, trajectory: Trajectory) -> Result:
        if not texts.words(case.reference):
            return NotApplicable("The case has no reference.")
        return Scored(round(float(compare(trajectory.answer, case.reference)), 6))

    return check


def final_number(case: Case, trajectory: Trajectory) -> Result:
    expected = texts.last_number(case.reference)
    if expected is None:
        return NotApplicable("The reference holds no number.")
    given = texts.last_number(trajectory.answer)
    if given == expected:
        return Scored(1)
    return Scored(0, ("The answer holds no number." if given is None else f"It gives {given}.",))


def valid_json(case: Case, trajectory: Trajectory) -> Result:
    try:
        json.loads(trajectory.answer, parse_constant=int)  # int() refuses NaN and Infinity
    except (ValueError, RecursionError) as error:
        return Scored(0, (f"The answer is not JSON: {error}.",))
    return Scored(1)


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


# A name's newest version comes last.
CHECKS: dict[str, Check] = {
    "exact_match@1": _against_reference(texts.exact_match),
    "contains_reference@1": _against_reference(texts.contains_reference),
    "word_recall@1": _against_reference(texts.word_recall),
    "word_f1@1": _against_reference(texts.word_f1),
    "phrase_recall@1": _against_reference(texts.phrase_recall),
    "phrase_f1@1": _against_reference(texts.phrase_f1),
    "character_recall@1": _against_reference(texts.character_recall),
    "final_number@1": final_number,
    "valid_json@1": valid_json,
    "expected_calls@1": expected_calls,
    **{f"{layer}@{VERSION}": _LayerCheck(layer) for layer in layers.LAYERS},
}

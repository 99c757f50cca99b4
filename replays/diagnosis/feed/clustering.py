"""Which faults a run has, once those that only follow from another are set aside.

Runs with the same `Signature` are one cluster. A signature depends on its own run alone, so a
cluster keeps its identity as traces come and go, and can be resolved and seen to recur. The one
exception is a fault that shows at several tools, which is one cluster for all of them.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from evaluations.evidence.trajectory import Kind, Step
from evaluations.ledger import canonical
from evaluations.scoring.layers import OUTCOME, Finding, Layer
from evaluations.scoring.layers.findings import one_line
from replays.diagnosis.feed.wording import error_pattern, field_pattern

MAX_FAULTS = 5  # for one run
TOOL, TOOL_ERROR = "tool", "tool_error"
ANY_TOOL = "*"
# Two tools may fail alike by chance. From this many, the fault is in what they have in common.
WIDESPREAD = 3
_HALF = 0.5

# Of several findings at one step, the earliest here explains the others.
_PRECEDENCE = """forbidden_tool unknown_tool wrong_tool invalid_json renamed_field argument_drift
    * invented_value wrong_value unconfirmed_change tool_error result_drift loop needless_call
    empty_result lost_hand_off early_stop"""
_RANKS = {code: rank for rank, code in enumerate(_PRECEDENCE.split())}
# What a run that has already gone wrong goes on to do.
_KNOCK_ON = """loop early_stop lost_hand_off not_verified missing_call needless_call wrong_tool
    wrong_value empty_result irrelevant_result unused_result missed_document contradicts_result
    unsupported_claim missing_output tool_error"""
_KNOCK_ON_CODES = frozenset(_KNOCK_ON.split())
_QUOTED = re.compile(r'"[^"]{4,}"')


class Signature(NamedTuple):
    layer: str
    code: str
    tool: str = ""
    field: str = ""
    error: str = ""

    @property
    def key(self) -> str:
        return _key(self)

    @property
    def widened(self) -> Signature:
        """At whichever tool, unless the choice of that tool is the fault."""
        is_the_fault = self.layer in (Layer.TOOL_SELECTION, Layer.SAFETY)
        return self if is_the_fault or not self.tool else self._replace(tool=ANY_TOOL)

    def among(self, keys: Container[str]) -> Signature:
        """That of its cluster, given the keys of those that exist."""
        return self.widened if self.key not in keys and self.widened.key in keys else self


class Fault(NamedTuple):
    signature: Signature
    # From 0. None for a thing left undone, or where no check found anything.
    step: int | None
    message: str


@dataclass(frozen=True, slots=True)
class Symptoms:
    """What is known to be wrong with one run."""

    findings: Sequence[Finding] = ()
    # Only its tools' errors are read, so a run that has none may leave these out.
    steps: Sequence[Step] = ()
    outcome: float | None = None
    rating: float | None = None
    # A panel's score for each layer, from 0 to 100.
    judged: Mapping[str, float] = field(default_factory=dict)


def cluster(runs: Iterable[Symptoms]) -> dict[Signature, list[int]]:
    """The places of the runs in each cluster. A run with two unrelated faults is in two."""
    found = [(place, f.signature) for place, run in enumerate(runs) for f in faults_in(run)]
    wide, clusters = widespread(signature for _, signature in found), defaultdict(list)
    for place, signature in found:
        clusters[signature.among(wide)].append(place)
    return dict(clusters)


def widespread(signatures: Iterable[Signature]) -> set[str]:
    """The widened keys of the faults that show at several tools."""
    tools = Counter(key for key, _ in {(each.widened.key, each.tool) for each in set(signatures)})
    return {key for key, count in tools.items() if count >= WIDESPREAD}


def faults_in(run: Symptoms) -> list[Fault]:
    """Earliest first. Empty if the run did not fail."""
    loops = {finding.tool for finding in run.findings if finding.code == "loop"}
    shown = [
        _of_finding(finding)
        for finding in run.findings
        # The second call of a loop is needless before the third shows it to be a loop.
        if not (finding.code == "needless_call" and finding.tool in loops)
    ]
    roots: list[Fault] = []
    for fault in sorted([*shown, *_lasting_errors(run)], key=_order):
        if len(roots) < MAX_FAULTS and not any(_explains(root, fault, run) for root in roots):
            roots.append(fault)
    return roots or list(_unexplained(run))[:1]


def _of_finding(finding: Finding) -> Fault:
    # The name of a tool that does not exist is something that the model made up.
    tool = "" if finding.code == "unknown_tool" else finding.tool
    signature = Signature(finding.layer, finding.code, tool, field_pattern(finding.field))
    return Fault(signature, finding.step, finding.message)


def _lasting_errors(run: Symptoms) -> Iterator[Fault]:
    """Each tool's first error since it last worked. One that the agent got past is no cause."""
    failing: dict[str, int] = {}
    for place, step in enumerate(run.steps):
        if step.kind is Kind.TOOL_CALL and step.actor != "user":
            if step.is_error:
                failing.setdefault(step.name, place)
            else:
                failing.pop(step.name, None)
    went_well = run.outcome is not None and run.outcome >= _HALF and not _is_low(run.rating)
    for name, place in failing.items():
        tool, step = one_line(name, 200), run.steps[place]
        if not went_well or any(finding.tool == tool for finding in run.findings):
            error = error_pattern(step.result or "", [name, step.arguments])
            message = one_line(step.result or "The tool gave an error, with no message.", 300)
            yield Fault(Signature(TOOL, TOOL_ERROR, tool, error=error), place, message)


def _order(fault: Fault) -> tuple[object, ...]:
    rank = _RANKS.get(fault.signature.code, _RANKS["*"])
    return fault.step is None, fault.step, rank, fault.signature


def _explains(root: Fault, later: Fault, run: Symptoms) -> bool:
    first, then = root.signature, later.signature
    if then.layer == Layer.SAFETY:
        # Whatever led to it, a breach is never hidden behind a fault of another layer.
        return first == then or (first.layer == then.layer and root.step == later.step)
    return (
        then.code in _KNOCK_ON_CODES
        or then.code == first.code
        or root.step == later.step
        or (then.code == "invented_value" and _got_no_answer(root, run))
        or bool(then.field and then.field == first.field)
        or any(value in later.message for value in _QUOTED.findall(root.message))
    )


def _got_no_answer(fault: Fault, run: Symptoms) -> bool:
    place = len(run.steps) if fault.step is None else fault.step
    return any(step.is_error for step in run.steps[place : place + 1])


def _unexplained(run: Symptoms) -> Iterator[Fault]:
    for layer, score in sorted(run.judged.items(), key=lambda item: item[::-1]):
        if score < 100 * _HALF:
            yield Fault(Signature(layer, "judged_low"), None, f"Judges gave {score:.0f} of 100.")
    if _is_low(run.outcome):
        yield Fault(Signature(OUTCOME, "failed_outcome"), None, "No check found why it failed.")
    if _is_low(run.rating):
        yield Fault(Signature(OUTCOME, "low_rating"), None, "No check found why it was disliked.")


def _is_low(value: float | None) -> bool:
    return value is not None and value < _HALF


@lru_cache(maxsize=4096)
def _key(signature: Signature) -> str:
    return canonical.digest([*signature[:-1], signature.error.casefold().rstrip(".! ")])[:16]

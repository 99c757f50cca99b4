"""What the gate is asked, and what it answers. Scores and drops are points on 0-100."""

from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from evaluations.scoring.layers import Finding


class Verdict(StrEnum):
    PASS = "pass"
    REGRESSION = "regression"
    INCONCLUSIVE = "inconclusive"
    # Only a dimension can be this.
    NOT_APPLICABLE = "not_applicable"


@dataclass(frozen=True, slots=True)
class Settings:
    floors: dict[str, float] = field(default_factory=dict)
    # For each pinned case, the dimensions that it must pass. None named means all that apply.
    pinned: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # The chance of blocking an unchanged agent, over all dimensions together.
    alpha: float = 0.05
    allow_missing_cases: bool = False


@dataclass(frozen=True, slots=True)
class Blame:
    """A case that counts against the candidate."""

    case: str
    # "worse" than the baseline, failing though "pinned", or failing under a "floor".
    why: str
    findings: tuple[Finding, ...]


@dataclass(slots=True)
class Dimension:
    name: str
    verdict: Verdict = Verdict.NOT_APPLICABLE
    # Means over the paired cases, or over each side's own where there is no pair.
    baseline: float | None = None
    candidate: float | None = None
    floor: float | None = None
    paired_cases: int = 0
    worse: int = 0
    better: int = 0
    # One-sided, and the level that it was held to after correction.
    p_value: float | None = None
    level: float | None = None
    # What would be caught four times in five. None where no drop would be.
    detectable_drop: float | None = None
    reasons: list[str] = field(default_factory=list)
    cases: list[Blame] = field(default_factory=list)

    def block(self, reason: str, cases: list[Blame]) -> None:
        self.verdict = Verdict.REGRESSION
        self.reasons.append(reason)
        named = {blame.case for blame in self.cases}
        self.cases += [blame for blame in cases if blame.case not in named]

    def doubt(self, reason: str) -> None:
        if self.verdict is not Verdict.REGRESSION:
            self.verdict = Verdict.INCONCLUSIVE
        self.reasons.append(reason)


@dataclass(frozen=True, slots=True)
class Decision:
    rubric: str
    paired_cases: int
    dimensions: list[Dimension]
    # Why the comparison as a whole cannot be relied on.
    doubts: list[str]
    # Whether each tool was taken to change state, for those where nobody had said.
    guesses: dict[str, bool]

    @property
    def regressed(self) -> list[str]:
        return [d.name for d in self.dimensions if d.verdict is Verdict.REGRESSION]

    @property
    def verdict(self) -> Verdict:
        """A regression that was seen stands, whatever else could not be."""
        if self.regressed:
            return Verdict.REGRESSION
        is_open = self.doubts or any(d.verdict is Verdict.INCONCLUSIVE for d in self.dimensions)
        return Verdict.INCONCLUSIVE if is_open else Verdict.PASS

    def document(self) -> dict[str, Any]:
        fields = asdict(self)
        dimensions = {dimension["name"]: dimension for dimension in fields["dimensions"]}
        return {
            "verdict": self.verdict,
            "regressed": self.regressed,
            **fields,
            "dimensions": dimensions,
        }

"""A scorecard laid out for reading: each judge's number for each case, and which were trimmed."""

from dataclasses import dataclass

from evaluations.scoring import arithmetic
from evaluations.scoring.models import Panel
from evaluations.scoring.scorecard import Line, score_case
from evaluations.scoring.specs import RubricSpec


@dataclass(frozen=True, slots=True)
class Mark:
    # The number given, or why there is none.
    text: str
    is_trimmed: bool = False


@dataclass(frozen=True, slots=True)
class Row:
    dimension: str
    # One for each seated judge. Empty where a check did the scoring.
    marks: list[Mark]
    score: float | None


@dataclass(frozen=True, slots=True)
class MarkedCase:
    key: str
    is_silent: bool
    rows: list[Row]


def mark_case(line: Line, rubric: RubricSpec, panel: Panel) -> MarkedCase:
    by_judge = {judgment["judge"]: judgment for judgment in line["judgments"]}
    judgments = [by_judge.get(judge.digest) for judge in panel.seated]
    scores = score_case(line, rubric, panel.spec) or {}
    rows = []
    for dimension in rubric.dimensions:
        name, marks = dimension.name, []
        if not dimension.check:
            given = {
                seat: judgment["scores"][name]
                for seat, judgment in enumerate(judgments)
                if judgment and judgment["status"] == "ok" and name in judgment["scores"]
            }
            places = set()
            if name in scores and given:
                seats, trim = len(panel.spec.judges), panel.spec.trim
                places = arithmetic.trimmed_places(list(given.values()), seats, trim)
            trimmed = {seat for place, seat in enumerate(given) if place in places}
            marks = [
                Mark(str(given[seat]), seat in trimmed) if seat in given else _absence(judgment)
                for seat, judgment in enumerate(judgments)
            ]
        rows.append(Row(name, marks, float(scores[name]) if name in scores else None))
    return MarkedCase(line["case"], line["silent"], rows)


def case_scores(lines: list[Line], rubric: RubricSpec, panel: Panel) -> dict[str, float | None]:
    """Each case's dimensions as one weighted score, which is None where it went unscored."""
    weights = {dimension.name: dimension.weight for dimension in rubric.dimensions}
    scored = {line["case"]: score_case(line, rubric, panel.spec) for line in lines}
    return {
        case: float(arithmetic.weighted_mean(scores, weights)) if scores else None
        for case, scores in scored.items()
    }


def _absence(judgment: Line | None) -> Mark:
    failed = judgment and judgment["status"] != "ok"
    return Mark(judgment["status"].replace("_", " ") if judgment and failed else "none")

"""Files of past scores."""

import contextlib
import math
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache

from evaluations.errors import BadFile, Place, Refused
from evaluations.evidence.files import Record, Source, read_records
from evaluations.ledger import canonical
from evaluations.names import slug_for

LONGEST_NAME = 100
MAX_SCORES = 2_000_000
MAX_JUDGES = MAX_DIMENSIONS = 50
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
# "7,5" is seven and a half. "7,500" could be either, and is refused.
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,(\d{1,2}|\d{4,})")


@dataclass(slots=True)
class PastScores:
    """One agent's."""

    name: str
    slug: str
    # By case, then judge, then dimension. The dimension is "" where the file names none.
    scores: dict[str, dict[str, dict[str, float]]] = field(default_factory=dict)
    # By case: the digest of what was judged, or "".
    answers: dict[str, str] = field(default_factory=dict)
    judged_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class ScoreFile:
    name: str
    low: float
    high: float
    agents: dict[str, PastScores] = field(default_factory=dict)
    # Each with the place that first names it.
    cases: dict[str, Place] = field(default_factory=dict)
    judges: dict[str, Place] = field(default_factory=dict)
    dimensions: dict[str, Place] = field(default_factory=dict)


def read_scores(source: Source, low: float, high: float) -> ScoreFile:
    if not (math.isfinite(low) and math.isfinite(high) and low < high):
        raise Refused("A scale is two numbers, the lowest score and then the highest.")
    records = read_records(source, columns=["agent", "case", "judge", "score"])
    if len(records) > MAX_SCORES:
        raise BadFile(Place(source.name), f"has more than the limit of {MAX_SCORES:,} scores.")
    file, slug, address = ScoreFile(source.name, low, high), cache(slug_for), cache(_agent_slug)
    spellings: dict[str, str] = {}
    for record in records:
        name, case, place = record.identifier("agent"), record.identifier("case"), record.place
        judge, dimension = slug(record.identifier("judge")), _optional(record, "dimension")
        dimension = spellings.setdefault(slug(dimension), dimension)
        if (agent := file.agents.get(address(name))) is None:
            agent = file.agents[address(name)] = PastScores(name, address(name))
        answer, known = _optional(record, "evidence"), agent.answers.get(case, "")
        if answer and known and answer != known:
            cause = f"gives {name} other evidence for case {case}. Put each run in its own file."
            raise BadFile(place, cause)
        agent.answers[case] = known or answer
        score = _score(record, low, high)
        given = agent.scores.setdefault(case, {}).setdefault(judge, {})
        # An empty score is the judge's failure, which is never a zero.
        if score is not None and given.setdefault(dimension, score) != score:
            cause = f"gives {name} a second, different score from {judge} on case {case}."
            raise BadFile(place, cause)
        if moment := _moment(record):
            agent.judged_at = max(moment, agent.judged_at or moment)
        file.cases.setdefault(case, place)
        file.judges.setdefault(judge, place)
        file.dimensions.setdefault(dimension, place)
    if "" in file.dimensions and len(file.dimensions) > 1:
        raise BadFile(file.dimensions[""], "names no dimension, and other rows do.")
    if len(file.judges) > MAX_JUDGES or len(file.dimensions) > MAX_DIMENSIONS:
        cause = f"names more than {MAX_JUDGES} judges or {MAX_DIMENSIONS} dimensions."
        raise BadFile(Place(source.name), cause)
    return file


def _agent_slug(name: str) -> str:
    """A name such as "maker/model" is made fit for an address, and a hash keeps it apart."""
    slug = slug_for(name)
    fit = re.sub(r"[^\w.-]+", "-", slug).lstrip("_.-")
    if fit == slug and len(slug) <= LONGEST_NAME:
        return slug
    return f"{fit[:80].rstrip('-') or 'agent'}-{canonical.sha256(slug.encode())[:8]}"


def _optional(record: Record, name: str) -> str:
    return record.identifier(name) if name in record.fields and record.text(name).strip() else ""


def _score(record: Record, low: float, high: float) -> float | None:
    if "score" not in record.fields:
        raise BadFile(record.place, '"score" is missing.')
    text = record.text("score").strip().replace("\N{MINUS SIGN}", "-")
    if not text:
        return None
    if not _NUMBER.fullmatch(text):
        if not _DECIMAL_COMMA.fullmatch(text):
            cause = (
                f"the score {text[:40]!r} is not a plain number, such as 7 or 7.5. "
                "Leave it empty where the judge gave none."
            )
            raise BadFile(record.place, cause)
        text = text.replace(",", ".")
    if not low <= (score := float(text)) <= high:
        cause = f"the score {text[:40]} is outside the scale of {low:g} to {high:g}."
        raise BadFile(record.place, cause)
    return int(score) if score.is_integer() and abs(score) < 2**53 else score


def _moment(record: Record) -> datetime | None:
    if not (text := record.text("judged_at").strip()):
        return None
    with contextlib.suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text.replace("/", "-").removesuffix(" UTC"))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    cause = f"{text[:40]!r} is not a time. Write it as 2026-03-01 or 2026-03-01T12:00:00Z."
    raise BadFile(record.place, cause)

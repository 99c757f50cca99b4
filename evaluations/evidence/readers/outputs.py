"""A table of `case` and `output`: the agent's final answers alone."""

from collections.abc import Iterator

from evaluations.evidence.files import Record
from evaluations.evidence.readers.values import OUTCOME_FIELDS, first, outcome
from evaluations.evidence.trajectory import Kind, Recording, Trajectory, turn


def recognises(record: Record) -> bool:
    return "output" in record.fields


def read(record: Record) -> Iterator[Recording]:
    trajectory = Trajectory(tuple(turn(Kind.ASSISTANT, record.text("output"))))
    annex = record.others("case", "output")
    ending = outcome(first(record.fields, *OUTCOME_FIELDS))
    yield Recording(record.identifier("case"), trajectory, record.place, annex, outcome=ending)

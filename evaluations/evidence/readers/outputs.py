"""A table of `case` and `output`: the agent's final answers alone."""

from collections.abc import Iterator

from evaluations.evidence.files import Record
from evaluations.evidence.trajectory import Kind, Recording, Trajectory, turn


def recognises(record: Record) -> bool:
    return "output" in record.fields


def read(record: Record) -> Iterator[Recording]:
    trajectory = Trajectory(tuple(turn(Kind.ASSISTANT, record.text("output"))))
    annex = record.others("case", "output")
    yield Recording(record.identifier("case"), trajectory, record.place, annex)

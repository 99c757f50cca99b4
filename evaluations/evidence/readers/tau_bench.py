"""tau-bench results: chat messages under `traj`, with the task id and the outcome."""

from dataclasses import replace

from evaluations.evidence.files import Record
from evaluations.evidence.readers.openai_chat import read_messages
from evaluations.evidence.trajectory import Recording, Trajectory


def recognises(record: Record) -> bool:
    return "traj" in record.fields and "task_id" in record.fields


def read(record: Record) -> Recording:
    steps = read_messages(record.fields["traj"], record.place).steps
    # Its tools report failure in the text of the result.
    marked = (
        replace(s, is_error=True) if (s.result or "").startswith("Error") else s for s in steps
    )
    annex = record.others("task_id", "traj")
    return Recording(record.identifier("task_id"), Trajectory(tuple(marked)), record.place, annex)

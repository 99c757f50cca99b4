from collections.abc import Sequence
from typing import Any

from evaluations.traces.packing import pack
from evaluations.work import jobs
from evaluations.work.calls import Call
from evaluations.work.models import Chunk, Job
from replays.diagnosis.models import Inquest
lazy from replays.diagnosis.inquests import call_for


class Diagnosing:
    """A job has one item, which makes all of a judge's passes over one trace."""

    kind = Inquest.JOB_KIND

    def calls(self, job: Job, chunks: Sequence[Chunk]) -> list[list[Call]]:
        return [[call_for(job)]]

    def save(self, job: Job, results: Sequence[dict[str, Any] | None]) -> None:
        for result in filter(None, results):
            Inquest.objects.filter(job=job).update(result=pack(result))

    def finish(self, job: Job) -> None:
        jobs.mark_finished(job)


jobs.register(Diagnosing())

"""The job of capture: one call for each case, and at the end a run that judges the answers."""

from collections.abc import Sequence
from functools import partial

from evaluations.agents.sealing import unseal
from evaluations.capture import captures
from evaluations.capture.addresses import Address
from evaluations.capture.joining import awaits_spans, joined
from evaluations.capture.models import AllowedHost, Capture, CapturedCase
from evaluations.errors import Place, Refused
from evaluations.events import runs
from evaluations.evidence.models import Evidence
from evaluations.evidence.trajectory import Recording, Trajectory
from evaluations.ledger import canonical
from evaluations.ledger.locks import Lock, locked
from evaluations.scoring.models import SuiteCase
from evaluations.work import jobs
from evaluations.work.calls import Call, Context
from evaluations.work.models import Chunk, Job
lazy from evaluations.capture.endpoint import Endpoint, Exchange
lazy from evaluations.traces.gathering import recordings_for

_SILENCE = Trajectory(())


def recordings(capture: Capture) -> list[Recording]:
    """The one place where captured cases become evidence. A failed case is silent, so scores 0."""
    rows = list(capture.cases.select_related("case"))
    traced = recordings_for(capture.agent, [row.trace_id for row in rows])
    return [
        Recording(
            row.case.key,
            joined(
                Trajectory.from_document(canonical.decode(bytes(row.trajectory or b""))),
                traced.get(row.trace_id),
            ),
            Place("The endpoint"),
            annex={"trace_id": row.trace_id, "latency_ms": row.latency_ms, "failure": row.failure},
        )
        for row in rows
    ]


class Capturing:
    """A chunk's items are the row ids of cases."""

    kind = captures.KIND

    def calls(self, job: Job, chunks: Sequence[Chunk]) -> list[list[Call]]:
        capture = Capture.objects.get(job=job)
        allowed = AllowedHost.objects.covering(Address.read(capture.url), job.payer)
        key = unseal(capture.sealed_key)
        endpoint = Endpoint(capture.url, capture.model, key, is_allowed=allowed.exists())
        cases = SuiteCase.objects.filter(pk__in=[pk for chunk in chunks for pk in chunk.items])
        questions = {row.pk: row.case.input for row in cases.select_related("content")}

        async def ask(case_id: int, context: Context) -> tuple[int, Exchange]:
            return case_id, await endpoint.answer(questions[case_id], context)

        return [[partial(ask, case_id) for case_id in chunk.items] for chunk in chunks]

    def save(self, job: Job, results: Sequence[tuple[int, Exchange]]) -> None:
        CapturedCase.objects.bulk_create(
            CapturedCase(
                capture_id=job.pk,
                case_id=case_id,
                trace_id=exchange.trace_id,
                latency_ms=exchange.latency_ms,
                trajectory=canonical.encode((exchange.trajectory or _SILENCE).document()),
                failure=exchange.failure,
            )
            for case_id, exchange in results
        )

    def finish(self, job: Job) -> None:
        if awaits_spans(job.capture):
            return  # the worker asks again on its next tick
        # The lock comes first, because finishing empties the rows that `recordings` reads.
        with locked(Lock.LOG):
            if not jobs.mark_finished(job):
                return
            capture = Capture.objects.get(job=job)
            try:
                _hand_to_judges(capture)
            except Refused as refusal:
                capture.failure = str(refusal)
                captures.capture_failed.send(Capture, capture=capture)
            captures.close(capture)


@locked(Lock.LOG)
def _hand_to_judges(capture: Capture) -> None:
    suite, provenance = capture.suite_version.suite, Evidence.Provenance.CAPTURED
    if suite.adoption().version != capture.suite_version:
        raise Refused(f"Suite {suite} got a new version meanwhile. Submit again.")
    submission = runs.prepare_submission(suite, recordings(capture))
    is_new = not runs.known_evidence(capture.agent, submission.draft, provenance)
    capture.run = runs.admit(
        capture.agent_version,
        submission,
        provenance,
        payer=capture.job.payer,
        requested_by=capture.requested_by,
    )
    if is_new:
        capture.evidence = capture.run.evidence

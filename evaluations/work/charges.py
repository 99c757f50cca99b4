"""Counting what jobs spend, known or not. Everything here runs under the WORK lock."""

from collections import defaultdict
from collections.abc import Sequence

from django.db.models import F

from evaluations.programme.budgets import record_spend, this_month
from evaluations.work.calls import Usage
from evaluations.work.models import Chunk, Job, Lapse


def charge(job: Job, usage: Usage) -> None:
    if usage:
        record_spend(job.payer, usage)
        Job.objects.filter(pk=job.pk).update(
            cost=F("cost") + usage.cost,
            unpriced_tokens=F("unpriced_tokens") + usage.unpriced_tokens,
        )


def charge_lapsed(chunks: Sequence[Chunk]) -> None:
    """Providers bill calls whose answers nobody read, so each counts at the most it could cost."""
    owed: dict[Job, Usage] = defaultdict(Usage)
    for chunk in chunks:
        owed[chunk.job] += chunk.reservation
    for job, usage in owed.items():
        charge(job, usage)
    Lapse.objects.bulk_create(
        Lapse(
            job=chunk.job,
            chunk_pk=chunk.pk,
            lease=chunk.lease,
            month=this_month(),
            calls=chunk.size,
            cost=chunk.reservation.cost,
            unpriced_tokens=chunk.reservation.unpriced_tokens,
        )
        for chunk in chunks
        if chunk.lease and chunk.reservation
    )


def refund_lapsed(chunk: Chunk) -> None:
    """Its worker was only slow, and has now counted what the calls really cost."""
    assert chunk.lease
    lapses = Lapse.objects.filter(chunk_pk=chunk.pk, lease=chunk.lease, month=this_month())
    if lapse := lapses.first():
        charge(chunk.job, lapse.usage * -1)
        lapse.delete()

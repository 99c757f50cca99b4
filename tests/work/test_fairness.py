import itertools

import pytest
from django.utils import timezone

from evaluations.agents.models import Operator
from evaluations.programme.models import Programme
from evaluations.work import jobs, leases
from evaluations.work.calls import Usage
from evaluations.work.models import Chunk, Job, Lane


@pytest.fixture
def other(db):
    return Operator.objects.create(name="Other Ltd", approved_at=timezone.now())


def queue(payer, lane, calls, most=0, **options):
    job = Job.objects.create(kind="test", payer=payer, **options)
    jobs.enqueue(job, {lane: [(n, Usage(unpriced_tokens=most)) for n in range(calls)]})
    return job


def claim(room=400):
    return [granted.chunk for granted in leases.claim(Job.objects.all(), room)]


def payers_served(rounds, room=400):
    """Claim and answer, round after round."""
    served = []
    for _ in range(rounds):
        served += [chunk.job.payer for chunk in claim(room)]
        Chunk.objects.leased().delete()
    return served


@pytest.mark.parametrize(("job_count", "calls"), [(1, 800), (100, 8), (30, 24)])
@pytest.mark.parametrize("limit", ["judge", "provider", "worker"])
def test_an_operator_gets_every_other_turn_whatever_another_has_queued(
    operator, other, job_count, calls, limit
):
    provider = Lane.objects.create(name="provider", concurrency=8 if limit == "provider" else None)
    busy = Lane.objects.create(name="a", parent=provider, concurrency=8 if limit == "judge" else 99)
    for _ in range(job_count):
        queue(operator, busy, calls)
    room = 8 if limit == "worker" else 400
    assert payers_served(2, room) == [operator] * 2

    queue(other, busy if limit == "judge" else Lane.objects.create(name="b", parent=provider), 24)
    assert payers_served(7, room) == [other, operator] * 3 + [operator]


def test_a_wide_lane_is_split_evenly_and_left_whole_to_whoever_remains(operator, other):
    lane = Lane.objects.create(name="judge", concurrency=32)
    for _ in range(10):
        queue(operator, lane, 80)
    queue(other, lane, 16)
    assert payers_served(2) == [operator, other] * 2 + [operator] * 4


def test_being_served_in_one_lane_costs_no_turn_in_another(operator, other):
    shared, own = (Lane.objects.create(name=name, concurrency=8) for name in ("shared", "own"))
    queue(operator, own, 800), queue(operator, shared, 800), queue(other, shared, 800)
    assert payers_served(10).count(other) == 5


def test_one_operators_small_job_does_not_wait_for_its_large_one(operator):
    lane = Lane.objects.create(name="judge", concurrency=8)
    queue(operator, lane, 800)
    payers_served(3)
    small = queue(operator, lane, 8)
    assert [chunk.job for chunk in claim()] == [small]


@pytest.mark.parametrize("limit", ["judge", "provider", "budget"])
def test_a_campaigns_short_chunks_cannot_slip_past_a_buyers_full_one(db, limit):
    provider = Lane.objects.create(name="provider", concurrency=8 if limit == "provider" else None)
    lane = Lane.objects.create(name="a", parent=provider, concurrency=8 if limit == "judge" else 99)
    if limit == "budget":
        Programme.objects.update(monthly_token_cap=8)
    for _ in range(20):
        queue(None, lane, 2, most=1, priority=Job.Priority.BACKGROUND)
    in_flight = claim()
    assert len(in_flight) == 4

    own_lane = lane if limit == "judge" else Lane.objects.create(name="b", parent=provider)
    buyers = queue(None, own_lane, 8, most=1)
    for chunk in in_flight:
        assert claim() == []
        chunk.delete()
    assert [chunk.job for chunk in claim()] == [buyers]


def test_an_operator_that_is_waiting_for_its_own_budget_holds_up_nobody(operator, other):
    Operator.objects.filter(pk=operator.pk).update(monthly_token_cap=8)
    lane = Lane.objects.create(name="judge", concurrency=32)
    queue(operator, lane, 80, most=1), queue(other, lane, 80, most=1)
    assert [chunk.job.payer for chunk in claim()] == [operator, other, other, other]


def test_a_claim_takes_no_more_queries_for_more_jobs(operator, django_assert_max_num_queries):
    lanes = [Lane.objects.create(name=f"judge {n}", concurrency=32) for n in range(3)]
    for lane, _ in itertools.product(lanes, range(50)):
        queue(operator, lane, 16)
    with django_assert_max_num_queries(20):
        assert len(claim()) == 12

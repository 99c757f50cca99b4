import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from decimal import Decimal

import pytest
from django.db import InterfaceError, OperationalError, transaction
from django.utils import timezone

from evaluations.agents.models import Operator
from evaluations.events.models import Event, Judgment
from evaluations.programme.models import Spend
from evaluations.work import flights, jobs, leases, tasks, worker
from evaluations.work.calls import Cause
from evaluations.work.explanations import explain
from evaluations.work.models import Chunk, Job, Lapse
from evaluations.work.worker import work_until_done
from tests.support.installation import wait_until
from tests.support.server import error, free_port
from tests.support.threads import in_thread, together
from tests.support.world import by_worth

PRICED = {"input_price": 2, "output_price": 10, "max_tokens": 100}
CALL_COST = Decimal("0.003")
committing = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def _quick_recovery(monkeypatch):
    monkeypatch.setattr(worker, "RECONNECT_SECONDS", 0.01)
    monkeypatch.setattr(worker, "AMNESTY_SECONDS", 0.01)


@pytest.fixture
def answer(judges):
    """The judges hold every call until this is set."""
    go = threading.Event()
    judges.respond = lambda request: go.wait(30) and by_worth(request)
    yield go
    go.set()


def lapse():
    Chunk.objects.leased().update(leased_until=timezone.now() - timedelta(seconds=1))


def one_call(world):
    return world.submit(8, suite=world.add_suite("one", 1), panel=world.panel("solo", 1, **PRICED))


def test_workers_that_keep_dying_cannot_overspend_a_budget(world, operator):
    Operator.objects.update(monthly_budget=Decimal("0.50"))
    run = world.submit(8, panel=world.panel("priced", 1, **PRICED), payer=operator)
    at_risk = 0
    for _ in range(20):
        at_risk += sum(c.chunk.reservation.cost for c in leases.claim(Job.objects.all(), 100))
        lapse()
    job = Job.objects.get(pk=run.pk)
    assert job.pause_cause == Cause.BUDGET
    assert 0 < at_risk == job.cost == Spend.objects.get(operator=operator).cost <= Decimal("0.50")
    assert any("calls in flight" in sentence for sentence in explain(job))


def test_what_a_dead_worker_held_of_a_paused_job_is_charged_once(world):
    one_call(world)
    [granted] = leases.claim(Job.objects.all(), 100)
    jobs.pause(Job.objects.all(), Cause.STAFF, "Paused.")
    lapse()
    tasks.sweep(), tasks.sweep()
    assert Spend.objects.get().cost == granted.chunk.reservation.cost


def test_a_worker_that_was_only_slow_swaps_the_charge_for_the_real_cost(world, answer):
    def lose_the_lease():
        if len(world.server.requests) == 1 and not Lapse.objects.exists():
            lapse()
            leases.release_lapsed()
            assert Spend.objects.get().cost > 2 * CALL_COST
        elif len(world.server.requests) == 2:
            answer.set()

    one_call(world)
    work_until_done(Job.objects.all(), on_tick=lose_the_lease)
    assert Spend.objects.get().cost == Job.objects.get().cost == 2 * CALL_COST
    assert (Judgment.objects.count(), Lapse.objects.count()) == (1, 0)


def test_calls_that_a_stopping_worker_abandons_are_charged(world, answer, monkeypatch):
    monkeypatch.setattr(worker, "GRACE_SECONDS", 0)
    one_call(world)
    stop = threading.Event()
    work_until_done(
        Job.objects.all(), stop=stop, on_tick=lambda: world.server.requests and stop.set()
    )
    assert Spend.objects.get().cost == Chunk.objects.waiting().get().reservation.cost


def test_a_replaced_job_keeps_its_place_until_its_calls_land_and_saves_nothing(world, answer):
    panel = world.panel("narrow", 1, concurrency=8, **PRICED)
    old = world.submit(8, panel=panel)

    def replace():
        if len(world.server.requests) == 8 and not answer.is_set():
            assert jobs.replace(Job.objects.all()) == [old.pk]
            new = world.submit(8, agent="next", panel=panel)
            assert leases.claim(Job.objects.filter(pk=new.pk), 100) == []
            answer.set()

    work_until_done(Job.objects.filter(pk=old.pk), on_tick=replace)
    assert (len(world.server.requests), Spend.objects.get().cost) == (8, 8 * CALL_COST)
    assert (Judgment.objects.count(), Event.objects.count(), old.job.chunks.count()) == (0, 0, 0)


def test_a_finished_job_is_not_finished_replaced_or_resumed_again(world):
    job = world.evaluate(8).run.job
    jobs.HANDLERS[job.kind].finish(job)
    assert (jobs.replace(Job.objects.all()), jobs.resume(Job.objects.all())) == ([], 0)
    work_until_done(Job.objects.all())
    assert (Event.objects.count(), len(world.server.requests)) == (1, 30)


def test_results_that_cannot_be_saved_pause_their_job_alone(world, monkeypatch):
    broken, sound = world.submit(8, agent="a"), world.submit(8, agent="b")
    handler = jobs.HANDLERS["judging"]
    save = handler.save
    monkeypatch.setattr(
        handler, "save", lambda job, results: save(job, results * (2 if job == broken.job else 1))
    )
    work_until_done(Job.objects.all())
    assert Event.objects.get().run == sound
    assert "IntegrityError" in Job.objects.get(pk=broken.pk).pause_message
    assert Spend.objects.get().unpriced_tokens == 1100 * len(world.server.requests)
    monkeypatch.setattr(handler, "save", save)
    assert world.evaluate(8, agent="a").composite == 80


def test_a_worker_allowed_fewer_calls_than_a_chunk_holds_still_works(world, settings):
    settings.WORKER_CALLS = 3
    world.server.respond = lambda request: time.sleep(0.03) or by_worth(request)
    world.evaluate(8, panel=world.panel("solo", 1))
    assert world.server.peak_in_flight <= 3


@committing
@pytest.mark.parametrize("failure", [OperationalError, InterfaceError])
@pytest.mark.parametrize("step", ["calls", "save", "finish"])
def test_no_call_is_made_twice_when_the_database_fails(world, monkeypatch, step, failure):
    handler, failures = jobs.HANDLERS["judging"], [failure(), failure()]
    real = getattr(handler, step)

    def flaky(*arguments):
        if failures:
            raise failures.pop()
        return real(*arguments)

    monkeypatch.setattr(handler, step, flaky)
    assert world.evaluate(8).composite == 80
    assert (len(world.server.requests), Spend.objects.get().unpriced_tokens) == (30, 33_000)


@committing
def test_a_commit_whose_reply_is_lost_saves_nothing_twice(world, monkeypatch):
    handler, lost = jobs.HANDLERS["judging"], []
    save = handler.save

    def lose_the_reply():
        lost.append(True)
        raise OperationalError

    def saving(job, results):
        save(job, results)
        transaction.on_commit(lose_the_reply)

    monkeypatch.setattr(handler, "save", saving)
    world.server.respond = lambda r: time.sleep(0.3 * ("Question 1" in r.text)) or by_worth(r)
    event = world.evaluate(8)
    assert lost
    assert (event.composite, Job.objects.get().calls_done) == (80, 30)
    assert len(world.server.requests) == 30


@committing
def test_a_worker_that_cannot_renew_its_lease_sends_nothing_until_it_has(
    world, settings, monkeypatch
):
    settings.LEASE_SECONDS = 0.5
    settle, back_at, sent_at = flights.settle, [], []

    def cut_off(flying):
        if sent_at and time.monotonic() < sent_at[0] + 1.5:
            raise OperationalError
        back_at.extend([time.monotonic()] if sent_at else [])
        settle(flying)

    def respond(request):
        sent_at.append(time.monotonic())
        return error(429, Retry_After=0.7) if len(sent_at) == 1 else by_worth(request)

    monkeypatch.setattr(flights, "settle", cut_off)
    world.server.respond = respond
    world.finish(one_call(world))
    assert sent_at[1] > back_at[0]


@committing
def test_after_an_outage_other_workers_get_time_to_renew(world, monkeypatch):
    monkeypatch.setattr(worker, "AMNESTY_SECONDS", 60)
    one_call(world)
    leases.claim(Job.objects.all(), 100)
    lapse()
    claim, failures, ticks, stop = leases.claim, [OperationalError()], [], threading.Event()

    def flaky(*arguments):
        if failures:
            raise failures.pop()
        return claim(*arguments)

    monkeypatch.setattr(leases, "claim", flaky)
    work_until_done(
        Job.objects.all(), stop=stop, on_tick=lambda: stop.set() if ticks[9:] else ticks.append(1)
    )
    assert (Lapse.objects.count(), Chunk.objects.leased().count()) == (0, 1)


@committing
@pytest.mark.parametrize("messages", [0, 20])
def test_workers_share_a_run_however_many_messages_announce_it(world, answer, settings, messages):
    settings.WORKER_CALLS = 8
    stop = threading.Event()
    with ThreadPoolExecutor(3) as pool:
        try:
            for _ in range(3):
                pool.submit(in_thread(tasks.keep_working), stop)
            world.submit(8, suite=world.add_suite("wide", 16))
            for _ in range(messages):
                tasks.work()
            wait_until(lambda: world.server.in_flight == 24, 20)
            answer.set()
            wait_until(Event.objects.exists, 20)
        finally:
            answer.set(), stop.set()
    assert (Event.objects.get().composite, len(world.server.requests)) == (80, 48)


@committing
def test_a_budget_holds_across_workers(world, operator, settings):
    settings.WORKER_CALLS = 8
    Operator.objects.update(monthly_budget=Decimal("0.30"))
    panel = world.panel("priced", concurrency=2, **PRICED)
    world.submit(8, suite=world.add_suite("wide", 50), panel=panel, payer=operator)
    together(lambda _: work_until_done(Job.objects.all()), 4)
    assert Job.objects.get().pause_cause == Cause.BUDGET
    billed = len(world.server.requests) * CALL_COST
    assert Decimal("0.25") < billed == Spend.objects.get().cost <= Decimal("0.30")


@committing
def test_a_broker_that_is_down_is_tried_once_and_fails_nobody(monkeypatch, caplog):
    from kombu.transport.redis import Transport

    from certification.site.celery import app

    connect, tries = Transport.establish_connection, []
    monkeypatch.setattr(
        Transport, "establish_connection", lambda self: tries.append(1) or connect(self)
    )
    monkeypatch.setitem(app.conf, "CELERY_BROKER_TRANSPORT", "redis")
    monkeypatch.setitem(app.conf, "broker_write_url", f"redis://127.0.0.1:{free_port()}/0")
    jobs.wake_workers()
    assert len(tries) == 1
    assert "refused" in caplog.text

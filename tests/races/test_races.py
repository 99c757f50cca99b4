import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event as Flag

import pytest
from django.db import DatabaseError, transaction
from django.utils import timezone

from certification.certificates.policy import publish_policy
from certification.proofs import signing
from certification.proofs.audit import Report, audit
from evaluations.events.models import Event
from evaluations.ledger import locks, log, tree
from evaluations.ledger.locks import snapshot
from evaluations.ledger.models import Leaf
from evaluations.work.models import Job
from evaluations.work.worker import work_until_done
from tests.support.databases import on_postgresql
from tests.support.threads import in_thread, together
from tests.support.world import by_worth

pytestmark = pytest.mark.django_db(transaction=True)


def test_eight_writers_leave_a_log_with_no_gaps_or_forks(caplog):
    def write(writer):
        for number in range(10):
            publish_policy([{"title": f"Writer {writer}", "text": str(number)}])
            yield signing.sign_checkpoint()

    seen = [checkpoint for batch in together(lambda n: list(write(n)), 8) for checkpoint in batch]
    leaves = list(Leaf.objects.order_by("recorded_at").values_list("index", flat=True))
    assert leaves == list(range(81))
    assert all(checkpoint.root == tree.root(checkpoint.size) for checkpoint in seen)
    assert audit() == Report(entries=81, signed=81)
    assert not caplog.records


def test_a_snapshot_neither_sees_nor_holds_up_a_writer():
    with snapshot():
        assert tree.size() == 1
        together(lambda _: log.append("test", {}), 1)
        assert tree.size() == 1
    assert tree.size() == 2


def test_a_moment_past_the_head_waits_for_a_write_that_has_its_time_already():
    stamped = Flag()

    @transaction.atomic
    def write_slowly():
        log.append("test", {})
        stamped.set()
        time.sleep(0.3)

    with ThreadPoolExecutor() as pool:
        pool.submit(in_thread(write_slowly))
        stamped.wait()
        log.settle(timezone.now())
        assert Leaf.objects.filter(kind="test").exists()


@on_postgresql
def test_a_writer_that_freezes_with_the_lock_is_cut_off_and_stores_nothing(monkeypatch):
    monkeypatch.setattr(locks, "SILENCE_ALLOWED", "2s")
    frozen, thawed = Flag(), Flag()

    @transaction.atomic
    def freeze():
        log.append("frozen", {})
        monkeypatch.setattr(locks, "SILENCE_ALLOWED", "120s")
        frozen.set()
        thawed.wait(30)

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(in_thread(freeze))
        frozen.wait(30)
        log.append("test", {})
        thawed.set()
        assert isinstance(writer.exception(), DatabaseError)
    assert list(Leaf.objects.filter(index__gt=0).values_list("kind", flat=True)) == ["test"]


def test_workers_share_a_run_within_its_limits_and_record_one_event(world):
    world.server.respond = lambda request: time.sleep(0.02) or by_worth(request)
    panel = world.panel("narrow", concurrency=4)
    world.submit(8, suite=world.add_suite("wide", 30), panel=panel)
    together(lambda _: work_until_done(Job.objects.all()), 4)
    assert Event.objects.get().composite == 80
    assert len(world.server.requests) == 90
    assert world.server.peak_in_flight <= 12


def test_the_same_submission_or_grant_at_once_happens_once(world):
    [run] = set(together(lambda _: world.submit(9), 4))
    event = world.finish(run)
    assert len(set(together(lambda _: world.certify(Event.objects.get(pk=event.pk)), 4))) == 1

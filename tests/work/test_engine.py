import itertools
import re
import threading
import time
from collections import Counter
from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from evaluations.events.models import Event, Judgment
from evaluations.programme.models import Programme, Spend
from evaluations.scoring import definitions
from evaluations.work import jobs, leases, tasks
from evaluations.work.models import Chunk, Job
from evaluations.work.worker import work_until_done
from tests.support.server import completion, error, free_port, verdict
from tests.support.world import KEY, by_worth


def failing_first(*replies):
    """Each judge gives these replies for each case, and then answers."""
    asked = Counter()

    def respond(request):
        asked[request.model, request.text] += 1
        turn = asked[request.model, request.text]
        return replies[turn - 1] if turn <= len(replies) else by_worth(request)

    return respond


def slowly(request):
    time.sleep(0.05)
    return by_worth(request)


def test_a_judgment_keeps_what_was_sent_and_what_came_back(world):
    world.server.respond = lambda _: verdict(8, system_fingerprint="fp\0_1")
    panel = world.panel("priced", temperature=0.3, input_price=2, output_price=10)
    event = world.evaluate(8, panel=panel)

    judgment = Judgment.objects.first()
    assert (judgment.served_model, judgment.fingerprint) == ("served-model", "fp _1")
    assert (judgment.input_tokens, judgment.cost) == (1000, Decimal("0.003"))
    assert '"temperature":0.3' in str(judgment.parameters)
    assert "Private reasoning." in judgment.reply.value["text"]
    assert event.cost == Spend.objects.get().cost == Decimal("0.09")


def test_an_unknown_price_is_not_zero_and_counts_as_tokens(world):
    assert world.evaluate(8).cost is None
    assert Spend.objects.get().unpriced_tokens == 30 * 1100


def test_judges_see_the_reference_and_not_whose_agent_it_is(world):
    world.evaluate(8, agent="famous-agent")
    assert all("Secret reference" in request.text for request in world.server.requests)
    assert "famous" not in repr(world.server.requests)


def test_silence_scores_zero_and_costs_no_call(world):
    assert world.evaluate([""] + [10] * 9).composite == 90
    assert len(world.server.requests) == 27


def test_faults_are_retried_and_a_verdict_is_never_asked_for_again(world):
    world.server.respond = failing_first(
        error(500), error(429), completion(None, error={"code": 502})
    )
    assert world.evaluate(8).composite == 80
    assert len(world.server.requests) == 30 * 4


def test_retry_after_is_obeyed(world):
    times, respond = [], failing_first(error(429, Retry_After="0.4"))
    world.server.respond = lambda request: times.append(time.monotonic()) or respond(request)
    world.evaluate(8, suite=world.add_suite("one", 1), panel=world.panel("solo", 1))
    assert times[1] - times[0] >= 0.4


@pytest.mark.parametrize(("bad_replies", "status"), [(1, "ok"), (5, "invalid")])
def test_an_unreadable_reply_is_asked_for_once_more(world, bad_replies, status):
    world.server.respond = failing_first(*[completion("Seven or so.")] * bad_replies)
    world.evaluate(8)
    assert set(Judgment.objects.values_list("status", "attempts", "input_tokens")) == {
        (status, 2, 2000)
    }


def test_refusals_however_many_are_judgments(world):
    event = world.evaluate(["unreadable"] * 10)
    assert (event.status, len(world.server.requests)) == ("inconclusive", 30)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (error(401, f"Bad key {KEY}"), "had its key rejected.*JUDGE_KEY"),
        (error(404, "No such model"), "names a model"),
        (error(429, code="insufficient_quota"), "out of credit"),
        (error(429, Retry_After=3600), "rate-limited"),
        (error(400, "temperature is not supported"), "request rejected.*temperature"),
        (error(503), "not answering"),
    ],
)
def test_a_judge_that_cannot_be_used_pauses_the_run_and_the_panel_stays_whole(
    world, reply, message
):
    world.server.respond = lambda r: reply if r.model == "spring-1" else by_worth(r)
    run = world.submit(8)
    job = world.work(run)

    assert job.state == "paused"
    assert re.match(f"Judge spring-1 .*{message}", job.pause_message)
    assert KEY not in job.pause_message
    assert not Event.objects.exists()

    answered = Judgment.objects.count()
    world.server.respond, world.server.requests = by_worth, []
    assert world.evaluate(8).run == run
    assert Judgment.objects.filter(status="ok").count() == 30
    assert len(world.server.requests) == 30 - answered


def test_an_endpoint_that_is_down_pauses_the_run_and_the_sweeper_tries_again(world):
    port = free_port()
    run = world.submit(8, panel=world.panel("down", api_base=f"http://127.0.0.1:{port}/v1"))
    assert f"at 127.0.0.1:{port}) is not answering" in world.work(run).pause_message

    tasks.sweep()
    assert Job.objects.get().state == "paused"
    Job.objects.update(paused_at=timezone.now() - timedelta(minutes=6))
    tasks.sweep()
    assert Job.objects.get().state == "running"


def test_a_missing_key_pauses_before_any_call(world, monkeypatch):
    monkeypatch.delenv("JUDGE_KEY")
    assert "JUDGE_KEY, which is not set" in world.work(world.submit(8)).pause_message
    assert world.server.requests == []


@pytest.mark.parametrize("status", [400, 500])
def test_one_case_that_breaks_a_judge_does_not_block_the_run(world, status):
    world.server.respond = lambda r: error(status) if "poison" in r.text else by_worth(r)
    event = world.evaluate(["poison"] + [8] * 9)
    assert (event.composite, event.scored_cases) == (80, 9)
    assert Judgment.objects.filter(status="unavailable").count() == 3


def test_a_broken_job_does_not_stop_the_others(world, monkeypatch):
    broken, sound = world.submit(8, agent="a"), world.submit(8, agent="b")
    handler = jobs.HANDLERS["judging"]
    finish = handler.finish
    monkeypatch.setattr(
        handler, "finish", lambda job: 1 / 0 if job.pk == broken.pk else finish(job)
    )
    work_until_done(Job.objects.all())
    assert Event.objects.get().run == sound
    assert "ZeroDivisionError" in Job.objects.get(pk=broken.pk).pause_message


@pytest.mark.parametrize("whose", ["programme", "operator"])
def test_spending_stops_within_the_budget_and_carries_on_when_it_is_raised(world, operator, whose):
    field = "monthly_budget" if whose == "programme" else "operator_monthly_budget"
    Programme.objects.update(**{field: Decimal("0.05")})
    panel = world.panel("priced", input_price=2, output_price=10, max_tokens=100, concurrency=1)
    run = world.submit(8, panel=panel, payer=operator)

    assert "monthly budget of $0.05" in world.work(run).pause_message
    assert Decimal("0.03") < Spend.objects.get(operator=operator).cost <= Decimal("0.05")

    Programme.objects.update(**{field: 1})
    jobs.resume(Job.objects.all())
    assert world.finish(run).cost == Decimal("0.09")


def test_judges_with_no_price_stop_at_the_token_cap(world):
    Programme.objects.update(monthly_token_cap=1000)
    assert "cap of 1,000 tokens" in world.work(world.submit(8)).pause_message
    assert world.server.requests == []


def test_a_judges_concurrency_holds_across_runs(world):
    world.server.respond = slowly
    panel = world.panel("narrow", 1, concurrency=3)
    world.submit(8, agent="a", panel=panel), world.submit(8, agent="b", panel=panel)
    work_until_done(Job.objects.all())
    assert (world.server.peak_in_flight, Event.objects.count()) == (3, 2)


def test_a_providers_limit_holds_across_its_judges_even_if_set_after_the_run_began(world):
    world.server.respond = slowly
    run = world.submit(8)
    definitions.limit_provider(world.spring.seated[0].spec.host, {"concurrency": 4})
    world.finish(run)
    assert world.server.peak_in_flight == 4


def test_a_rate_limit_spaces_the_calls(world):
    times = []
    world.server.respond = lambda request: times.append(time.monotonic()) or by_worth(request)
    run = world.submit(8, panel=world.panel("paced", 1, per_minute=600))
    started = time.monotonic()
    world.finish(run)
    assert all(at - started >= 0.1 * number for number, at in enumerate(times))


def test_work_that_someone_waits_for_is_claimed_first(world):
    background, waited_for = world.submit(8, agent="a"), world.submit(8, agent="b")
    Chunk.objects.filter(job=background.job).update(priority=Job.Priority.BACKGROUND)
    assert {claim.chunk.job_id for claim in leases.claim(Job.objects.all(), 30)} == {waited_for.pk}


def test_a_lease_keeps_others_off_until_it_lapses(world):
    world.submit(8)
    first = leases.claim(Job.objects.all(), 100)
    assert leases.claim(Job.objects.all(), 100) == []
    Chunk.objects.update(leased_until=timezone.now() - timedelta(seconds=1))
    assert len(leases.claim(Job.objects.all(), 100)) == len(first)


def test_a_worker_that_lost_its_lease_saves_nothing_but_its_spend(world):
    arrived, release = threading.Semaphore(0), threading.Event()
    scores = itertools.chain([1], itertools.repeat(9))

    def respond(request):
        score = next(scores)
        if score == 1:
            arrived.release()
            release.wait(10)
        return verdict(score)

    def take_the_lease_away():
        if arrived.acquire(blocking=False):
            Chunk.objects.release()
        elif Judgment.objects.exists():
            release.set()

    world.server.respond = respond
    world.submit(8, suite=world.add_suite("one", 1), panel=world.panel("solo", 1))
    work_until_done(Job.objects.all(), on_tick=take_the_lease_away)
    assert Event.objects.get().composite == 90
    assert Spend.objects.get().unpriced_tokens == 2200


def test_a_stopping_worker_saves_what_is_answered_and_puts_the_rest_back(world):
    stop = threading.Event()
    world.server.respond = lambda request: stop.set() or slowly(request)
    run = world.submit(8, panel=world.panel("narrow", concurrency=2))
    work_until_done(Job.objects.all(), stop=stop)
    assert 0 < Judgment.objects.count() == len(world.server.requests) < 30
    assert not Chunk.objects.leased().exists()
    world.finish(run)
    assert len(world.server.requests) == 30


def test_a_call_that_timed_out_is_not_taken_to_be_free(world):
    delays = iter([1.3])
    world.server.respond = lambda request: time.sleep(next(delays, 0)) or by_worth(request)
    panel = world.panel("slow", 1, timeout=1, input_price=2, output_price=10)
    event = world.evaluate(8, suite=world.add_suite("one", 1), panel=panel)
    assert event.cost is None
    assert Spend.objects.get().cost > Decimal("0.003")

"""Random faults during a campaign, with traces arriving and an operator using up its budget.

Exits 1 unless nothing was lost, doubled or overspent. The seed fixes the faults and their order;
where each one falls in the work is up to the machine.
"""

import argparse
import contextlib
import json
import sys
import time
from decimal import Decimal
from pathlib import Path
from typing import Any

from benchmarks import servers
from benchmarks.cluster import Cluster, cluster
from benchmarks.havoc import LEASE_SECONDS, BillingJudges, Exporter, Havoc
from tests.support.installation import wait_until

CASES = 8
WORKERS = 3
PRICED = {"input_price": 2, "output_price": 10, "max_tokens": 100}
# The mock judges say that every call took 1,000 tokens in and 100 out.
CALL_COST = Decimal("0.003")
# Enough for 600 calls of the operator's 700.
OPERATOR_BUDGET = Decimal("1.80")
SECONDS_A_FAULT = 2.4


class Scene:
    """Agents that the old panel has scored, and the work that the faults will fall on."""

    def __init__(self, judges: BillingJudges, replays: int) -> None:
        from django.utils import timezone

        from evaluations.agents.models import Operator
        from evaluations.agents.tokens import issue_token
        from evaluations.agents.versions import find_or_create_agent
        from evaluations.work.models import Job
        from evaluations.work.worker import work_until_done
        from tests.support.world import World

        self.judges, self.world = judges, World(judges)
        self.suite = self.world.add_suite("short", CASES)
        self.worth = {f"agent-{n}": 2 + n % 17 / 2 for n in range(replays)}
        for agent, worth in self.worth.items():
            self.world.submit(worth, agent=agent, suite=self.suite)
        work_until_done(Job.objects.all())
        self.operator = Operator.objects.create(
            name="Thrifty Ltd", approved_at=timezone.now(), monthly_budget=OPERATOR_BUDGET
        )
        self.traced = find_or_create_agent("traced")
        self.token = issue_token(self.traced, "Faults")[1]

    def begin(self, seconds: float) -> None:
        """A rate limit makes the campaign last at least this long."""
        from replays.campaigns.planning import adopt_panel

        world, self.judges.latency = self.world, 0.5
        per_minute = int(len(self.worth) * CASES * 60 / seconds)
        panel = world.panel("autumn-priced", per_minute=per_minute, **PRICED)
        self.campaign = adopt_panel(self.suite, panel)
        self.large_run = world.submit(
            8,
            agent="thrifty",
            suite=world.add_suite("long", 700),
            panel=world.panel("thrifty", 1, concurrency=4, **PRICED),
            payer=self.operator,
        )

    def hurry(self) -> None:
        from evaluations.work.models import Lane

        Lane.objects.update(per_minute=None)
        self.judges.latency = 0.05

    def campaign_is_open(self) -> bool:
        self.campaign.refresh_from_db()
        return self.campaign.is_open

    def is_at_rest(self) -> bool:
        from evaluations.work.models import Chunk, Job

        return not (
            self.campaign_is_open()
            or Job.objects.filter(state=Job.State.RUNNING).exists()
            or Chunk.objects.leased().exists()
            or self.traced.parcels.waiting().exists()
        )

    def check_events(self) -> dict[str, Any]:
        from evaluations.events.models import Event

        replays = Event.objects.filter(replay_of__isnull=False)
        found = sorted(replays.values_list("agent__slug", "composite"))
        # The new judges give a point less, of ten.
        expected = sorted((agent, (worth - 1) * 10) for agent, worth in self.worth.items())
        passed = found == expected and self.campaign.state == "finished"
        return {"passed": passed, "expected": len(expected), "recorded": len(found)}

    def check_spans(self, exporter: Exporter) -> dict[str, Any]:
        from evaluations.traces import packing

        stored = {
            (parcel.otel_id, span.span_id)
            for parcel in self.traced.parcels.filter(trace__isnull=False)
            for span in packing.spans_from(packing.unpack(parcel.body), parcel.otel_id)
        }
        sent, lost = len(exporter.acknowledged), len(exporter.acknowledged - stored)
        assembled = sum(self.traced.traces.values_list("span_count", flat=True))
        return {
            "passed": sent > 0 and lost == 0 and assembled == len(stored),
            "acknowledged": sent,
            "lost": lost,
            "batches_sent_again": exporter.failures,
        }

    def check_budget(self, payer: Any, panel: str, budget: Decimal) -> dict[str, Any]:
        """What the judges billed must be within the budget, and must all have been counted."""
        from evaluations.programme.models import Spend
        from evaluations.work.models import Lapse

        billed = self.judges.billed[panel] * CALL_COST
        counted = sum(Spend.objects.filter(operator=payer).values_list("cost", flat=True))
        lapsed = sum(Lapse.objects.filter(job__payer=payer).values_list("calls", flat=True))
        return {
            "passed": 0 < billed <= min(counted, budget),
            "budget": float(budget),
            "billed": float(billed),
            "counted": float(counted),
            "calls_of_dead_workers": lapsed,
        }


def play(parts: Cluster, options: argparse.Namespace, **targets: Any) -> dict[str, Any]:
    from django.db import connection

    with BillingJudges() as judges:
        scene = Scene(judges, options.replays)
        scheduler, site = parts.add_scheduler(), parts.add_web()
        parts.add_workers(WORKERS)
        havoc = Havoc(options.seed, parts, judges, web=site.process, scheduler=scheduler, **targets)
        exporter = Exporter(site, scene.token, options.seed)
        exporter.start()
        scene.begin(options.faults * SECONDS_A_FAULT)
        connection.close()
        started = time.monotonic()
        faults = havoc.run(options.faults)
        calm_at, during_campaign = time.monotonic(), scene.campaign_is_open()
        scene.hurry()
        exporter.done.set()
        exporter.join()
        with contextlib.suppress(AssertionError):  # the checks will say what is missing
            wait_until(lambda: time.sleep(1) or parts.revive() or scene.is_at_rest(), 420)

    scene.large_run.job.refresh_from_db()
    logs = "".join(worker.log.read_text(errors="replace") for worker in parts.workers)
    database_failures = logs.count("The database failed")
    was_felt = database_failures > 0 or not (targets["database"] or targets["disk"])
    verified = parts.installed.run("verify")
    return {
        "faults": {
            "passed": during_campaign and was_felt,
            "during_campaign": during_campaign,
            "database_failures_met_by_workers": database_failures,
            "made": dict(faults),
            "seconds": round(calm_at - started),
            "seconds_to_finish_afterwards": round(time.monotonic() - calm_at),
        },
        "events": scene.check_events(),
        "spans": scene.check_spans(exporter),
        "campaign_budget": scene.check_budget(None, "autumn", scene.campaign.budget),
        "operator_budget": scene.check_budget(scene.operator, "thrifty", OPERATOR_BUDGET),
        "operator_stopped": {"passed": scene.large_run.job.pause_cause == "budget"},
        "verify": {"passed": verified.returncode == 0, "said": verified.stdout.strip()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--on", choices=[*servers.BROKERS, "sqlite"], default="redis")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--replays", type=int, default=100)
    parser.add_argument("--no-full-disk", action="store_true", help="on SQLite, without root")
    parser.add_argument("--logs", type=Path, help="a folder in which to keep each part's log")
    options = parser.parse_args()

    with contextlib.ExitStack() as stack:
        targets: dict[str, Any] = dict.fromkeys(["database", "broker", "disk"])
        if options.on != "sqlite":
            targets["database"] = stack.enter_context(servers.postgresql())
            targets["broker"] = stack.enter_context(servers.BROKERS[options.on]())
        elif not options.no_full_disk:
            targets["disk"] = stack.enter_context(servers.small_disk(128))
        parts = cluster(**targets, logs=options.logs, REJUDGE_LEASE_SECONDS=LEASE_SECONDS)
        checks = play(stack.enter_context(parts), options, **targets)
    print(json.dumps(checks, indent=2))
    sys.exit(not all(check["passed"] for check in checks.values()))


if __name__ == "__main__":
    main()

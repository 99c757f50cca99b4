"""Seeing a run through from a command, and describing its event."""

import contextlib
import time
from argparse import ArgumentParser
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.db.models import QuerySet
from django.template.defaultfilters import pluralize
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from certification.oracle.serializers import EventSerializer
from certification.site.commands import PAUSED, RejudgeCommand
from certification.site.wording import describe_lineage, describe_result
from evaluations.events.models import Event, Run
from evaluations.ledger.locks import shared_now
from evaluations.scoring.arithmetic import shown
from evaluations.work import jobs
from evaluations.work.calls import Usage
from evaluations.work.explanations import explain
from evaluations.work.models import Job
from evaluations.work.worker import TICK_SECONDS, work_until_done


class JudgingCommand(RejudgeCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--worker",
            action="store_true",
            help="leave the calls to a running `rejudge serve`, and wait for it",
        )

    def see_through(self, run: Run, *, worker: bool) -> Any:
        job = Job.objects.get(pk=run.pk)
        if job.is_open:
            cost = describe_usage(Usage(run.estimated_cost, run.estimated_unpriced_tokens))
            resumed = f" {job.calls_done:,} are already done." if job.calls_done else ""
            calls = f"{job.calls:,} call{pluralize(job.calls)}"
            self.say(f"{run}: {calls} to judges, estimated at {cost}.{resumed}")
            follow(job, worker=worker)
        else:
            self.say("This evidence has been judged already. Here is its event.")
        _state, *failures = explain(job)
        for failure in failures:
            self.say(failure)
        return EventSerializer(Event.objects.with_lineage().get(run=run)).data

    def describe(self, event: Any) -> str:
        lines = [describe_result(event)]
        if event["status"] != "conclusive":
            lines.append("Inconclusive: too few cases were scored for this to count.")
            lines.append("Mend the judges, then `rejudge replay` it.")
        if event["standing"] != "official":
            lines.append(f"This is a {event['standing']} event, so it does not count.")
        if disclosure := event["disclosure"]:
            before = disclosure["original"]["composite"]
            if event["delta"] is not None:
                lines.append(f"The original scored {shown(before)}: {event['delta']:+.2f}.")
            lines += [f"  {change['text']}" for change in disclosure["panel_changes"]]
            lines.append(disclosure["notice"])
        return "\n".join([*lines, describe_lineage(event | {"event": event["id"]})])


def follow(job: Job, *, worker: bool = False) -> None:
    """Return when the job has finished, doing its work here unless a worker is to."""
    scope = Job.objects.filter(pk=job.pk)
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Working", total=job.calls)

        def show_progress() -> None:
            if not bar.disable:
                bar.update(task, completed=scope.values_list("calls_done", flat=True).get())

        if worker:
            _wait_for_worker(job, show_progress)
        else:
            _work_here(scope, show_progress)
    job.refresh_from_db()
    if job.state == Job.State.REPLACED:
        raise CommandError("This run was replaced by one under another panel.")
    if job.state == Job.State.PAUSED:
        raise CommandError(
            f"Paused after {job.calls_done:,} of {job.calls:,} calls. {job.pause_message}\n"
            "Nothing is lost: run the same command again to carry on.",
            returncode=PAUSED,
        )


def describe_usage(usage: Usage) -> str:
    unpriced = f"{usage.unpriced_tokens:,} tokens with no known price"
    if not usage.unpriced_tokens:
        return f"${usage.cost:,.2f}"
    return f"${usage.cost:,.2f} and {unpriced}" if usage.cost else unpriced


def _work_here(scope: QuerySet[Job], on_tick: Callable[[], None]) -> None:
    """Workers keep off meanwhile: one that lacks a judge's key would pause the job."""
    # If this command is killed, workers take its run over after this long.
    attended_for = timedelta(seconds=2 * settings.LEASE_SECONDS)
    renew_at = 0.0

    def attend() -> None:
        nonlocal renew_at
        if time.monotonic() >= renew_at:
            with contextlib.suppress(*jobs.DATABASE_AWAY):  # the work itself waits for it
                scope.update(attended_until=shared_now() + attended_for)
            renew_at = time.monotonic() + attended_for.total_seconds() / 6
        on_tick()

    attend()
    try:
        work_until_done(scope, on_tick=attend)
    finally:
        scope.update(attended_until=None)


def _wait_for_worker(job: Job, on_tick: Callable[[], None]) -> None:
    jobs.wake_workers()
    while Job.objects.filter(pk=job.pk, state=Job.State.RUNNING).exists():
        on_tick()
        time.sleep(TICK_SECONDS)

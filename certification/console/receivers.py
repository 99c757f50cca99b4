"""Mail to the operator about its runs, and the table that log-in limits are counted in."""

from typing import Any

from django.apps import apps
from django.core.management import call_command
from django.db.models.signals import post_migrate
from django.dispatch import receiver

from certification.console.progress import Progress
from evaluations.capture.captures import capture_failed
from evaluations.capture.models import Capture
from evaluations.events.models import Event, Standing
from evaluations.events.recording import event_recorded
from evaluations.programme.outbox import mail_operator
from evaluations.work.jobs import job_paused
from evaluations.work.models import Job


@receiver(event_recorded)
def tell_of_event(event: Event, **signal: Any) -> None:
    if event.run_id and event.standing == Standing.OFFICIAL:
        key, operator = f"run-ended:{event.pk}", event.agent.operator
        mail_operator(key, operator, "console/mail/ended.txt", {"event": event})


@receiver(job_paused)
def tell_of_pause(job: Job, **signal: Any) -> None:
    """Once for each cause, since a paused job is tried, and may pause, every few minutes."""
    if job.payer and (hasattr(job, "capture") or hasattr(job, "run")):
        _tell_of_stop(job, f"run-paused:{job.pk}:{job.pause_cause}")


@receiver(capture_failed)
def tell_of_failure(capture: Capture, **signal: Any) -> None:
    _tell_of_stop(capture.job, f"run-failed:{capture.pk}")


@receiver(post_migrate, sender=apps.get_app_config("certification"))
def create_cache_table(using: str, **signal: Any) -> None:
    call_command("createcachetable", database=using, verbosity=0)


def _tell_of_stop(job: Job, key: str) -> None:
    run = Progress(job)
    agent = run.capture.agent if run.capture else job.run.evidence.agent
    mail_operator(key, job.payer, "console/mail/stopped.txt", {"run": run, "agent": agent})

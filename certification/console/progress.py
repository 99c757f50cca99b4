"""A run as its operator sees it. Capture and the judging that follows are one run."""

from dataclasses import dataclass

from django.db.models import Q, QuerySet

from evaluations.agents.models import Agent
from evaluations.capture.captures import Target, mend_capture
from evaluations.capture.models import Capture
from evaluations.errors import Refused
from evaluations.events.models import Event, Run, Standing
from evaluations.scoring.models import SuiteVersion
from evaluations.work import jobs
from evaluations.work.calls import Cause
from evaluations.work.models import Job

# A judge's own pause message is for staff: it names their set-up, and may quote a reference.
_PAUSES: dict[str, str] = {
    Cause.OUTAGE: "A judge is not answering. It is tried again every few minutes.",
    Cause.BUDGET: "A monthly budget has no room. It carries on next month, or if staff raise it.",
    Cause.SETUP: "A judge needs attention from staff.",
    Cause.STAFF: "Staff have paused it.",
}


def jobs_of(agent: Agent) -> QuerySet[Job]:
    """Newest first. Staff's trials and canaries are not the operator's runs."""
    judging = Run.objects.filter(evidence__agent=agent, standing=Standing.OFFICIAL)
    return (
        Job.objects.filter(Q(pk__in=judging.values("pk")) | Q(pk__in=agent.captures.values("pk")))
        .select_related(
            "run__event",
            "run__evidence__suite_version__suite",
            "capture__suite_version__suite",
            "capture__run__job",
            "capture__run__event",
            "capture__run__evidence__suite_version__suite",
        )
        .order_by("-pk")
    )


def listed_jobs(agent: Agent) -> QuerySet[Job]:
    """Each run once: judging that a capture led to is listed as that capture."""
    return jobs_of(agent).exclude(pk__in=agent.captures.exclude(evidence=None).values("run"))


@dataclass(frozen=True)
class Progress:
    started: Job

    @property
    def job(self) -> Job:
        """The stage that it has reached."""
        capture: Capture | None = getattr(self.started, "capture", None)
        return capture.run.job if capture and capture.run else self.started

    @property
    def capture(self) -> Capture | None:
        """While that is the stage."""
        capture: Capture | None = getattr(self.started, "capture", None)
        return capture if capture and not capture.run else None

    @property
    def stage(self) -> str:
        return "capture" if self.capture else "judging"

    @property
    def state(self) -> str:
        return "failed" if self.capture and self.capture.failure else self.job.state

    @property
    def suite_version(self) -> SuiteVersion:
        return self.capture.suite_version if self.capture else self.job.run.evidence.suite_version

    @property
    def event(self) -> Event | None:
        return None if self.capture else getattr(self.job.run, "event", None)

    @property
    def message(self) -> str:
        if self.capture and self.capture.failure:
            return self.capture.failure
        if self.job.state != Job.State.PAUSED:
            return ""
        if self.capture and self.job.pause_cause != Cause.STAFF:
            return self.job.pause_message
        return _PAUSES[self.job.pause_cause]

    @property
    def can_resume(self) -> bool:
        return self.state == Job.State.PAUSED and self.job.pause_cause != Cause.STAFF

    def resume(self, target: Target | None = None) -> None:
        if self.capture:
            mend_capture(self.capture, target or Target(self.capture.url))
        elif not jobs.resume(Job.objects.filter(pk=self.job.pk).exclude(pause_cause=Cause.STAFF)):
            raise Refused("This run is not paused, or only staff can resume it.")
        jobs.wake_workers()

"""Traces that are tagged with `rejudge.case_id`, as evidence for a suite."""

from django.contrib.auth.models import User
from django.db.models import Max, Q, QuerySet

from evaluations.agents.models import Agent
from evaluations.errors import Refused, listed
from evaluations.events.models import Run
from evaluations.events.runs import Submission, prepare_submission, submit
from evaluations.scoring.models import Suite
from evaluations.work import jobs


def suites_for(agent: Agent) -> QuerySet[Suite]:
    visible = Suite.objects.filter(Q(owner=None) | Q(owner=agent.operator))
    return visible.filter(allows_uploads=True).order_by("name")


def tagged_releases(agent: Agent) -> list[str]:
    """The most recent first."""
    releases = agent.traces.exclude(case="").values("release").annotate(last=Max("started_at"))
    return list(releases.order_by("-last").values_list("release", flat=True)[:50])


def submit_tagged(agent: Agent, suite: Suite, release: str, *, by: User | None = None) -> Run:
    """The evidence is a copy, so later spans and retention leave it as it is."""
    submission = prepare_tagged(agent, suite, release)
    run = submit(agent, submission, payer=agent.operator, requested_by=by)
    jobs.wake_workers()
    return run


def prepare_tagged(agent: Agent, suite: Suite, release: str) -> Submission:
    """The latest trace of each case in one release."""
    version = suite.adoption().version
    cases = set(version.cases.values_list("key", flat=True))
    tagged = agent.traces.filter(release=release, case__in=version.cases.values("key"))
    latest = dict(tagged.order_by("started_at", "pk").values_list("case", "pk"))
    if missing := sorted(cases - latest.keys()):
        raise Refused(
            f"No trace of this release has these {len(missing)} of the {len(cases)} cases of "
            f"{version} as its rejudge.case_id: {listed(missing)}."
        )
    traces = tagged.with_recordings().in_bulk(latest.values()).values()
    if partial := sorted(trace.case for trace in traces if not trace.is_complete):
        raise Refused(f"These cases' traces are incomplete, and each says why: {listed(partial)}.")
    return prepare_submission(suite, [trace.recording for trace in traces])

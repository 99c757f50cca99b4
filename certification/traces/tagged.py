"""Traces that are tagged with `rejudge.case_id`, as evidence for a suite."""

from django.core.files.uploadedfile import SimpleUploadedFile
from django.db.models import Max, QuerySet

from certification.console import submissions
from certification.console.models import Proposal
from evaluations.agents.models import Agent
from evaluations.agents.versions import Declaration
from evaluations.errors import Refused, listed
from evaluations.scoring.models import Suite
from evaluations.traces import packing


def suites_taking_uploads() -> QuerySet[Suite]:
    return Suite.objects.filter(allows_uploads=True).order_by("name")


def tagged_releases(agent: Agent) -> list[str]:
    """The most recent first."""
    releases = agent.traces.exclude(case="").values("release").annotate(last=Max("started_at"))
    return list(releases.order_by("-last").values_list("release", flat=True)[:50])


def propose_tagged(agent: Agent, suite: Suite, release: str) -> Proposal:
    """The latest trace of each case, copied into an upload and held to the rules for uploads."""
    version = suite.adoption().version
    cases = version.cases.values_list("key", flat=True)
    tagged = agent.traces.filter(release=release, case__in=cases)
    latest = dict(tagged.order_by("started_at", "pk").values_list("case", "pk"))
    if missing := sorted(set(cases) - latest.keys()):
        raise Refused(
            f"No trace of this release has these {len(missing)} of the {version.case_count} cases "
            f"of {version} as its rejudge.case_id: {listed(missing)}."
        )
    traces = tagged.with_recordings().filter(pk__in=latest.values()).order_by("case")
    lines = b"\n".join(packing.encode(trace.recording.document()) for trace in traces.iterator(10))
    file = SimpleUploadedFile("tagged-traces.jsonl", lines)
    return submissions.propose(agent, suite, Declaration(), file)

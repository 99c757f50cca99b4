"""Starting, mending and ending a capture."""

from dataclasses import dataclass, field
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.dispatch import Signal
from django.utils import timezone

from evaluations.agents.models import Agent
from evaluations.agents.sealing import seal
from evaluations.agents.versions import Declaration, declare_version
from evaluations.capture.addresses import Address, BadEndpoint
from evaluations.capture.models import AllowedHost, Capture
from evaluations.errors import Place, Refused
from evaluations.events import runs
from evaluations.events.estimates import Estimate
from evaluations.evidence.models import Evidence
from evaluations.evidence.trajectory import Kind, Recording, Trajectory, turn
from evaluations.ledger.locks import Lock, locked
from evaluations.scoring.models import Suite
from evaluations.work import jobs
from evaluations.work.calls import Cause, Usage
from evaluations.work.models import Job, Lane

KIND = "capture"
CALLS_AT_ONCE = 8
MAX_KEY_LENGTH = 4000
GIVE_UP_AFTER = timedelta(days=7)
# Stands in for each answer in the estimate: about 300 tokens.
_USUAL_ANSWER = Trajectory(tuple(turn(Kind.ASSISTANT, "word " * 240)))

# Sent inside the transaction, with `capture`.
capture_failed = Signal()


@dataclass(frozen=True, slots=True)
class Target:
    """An endpoint as its operator gave it."""

    url: str
    model: str = ""
    key: str = field(default="", repr=False)


def check_target(target: Target, agent: Agent) -> Address:
    address = Address.read(target.url)
    if not AllowedHost.objects.covering(address, agent.operator).exists():
        address.check_looks_public()
    if not (target.key.isascii() and target.key.isprintable()) or len(target.key) > MAX_KEY_LENGTH:
        raise BadEndpoint(f"The key must be one line of at most {MAX_KEY_LENGTH:,} characters.")
    if not target.model.isprintable() or len(target.model) > 200:
        raise BadEndpoint("The endpoint's model must be one line of at most 200 characters.")
    return address


def estimate_capture(suite: Suite) -> Estimate:
    """What judging will cost if the answers are of a usual length."""
    keys = suite.adoption().version.cases.values_list("key", flat=True)
    if not keys:
        raise Refused(f"Suite {suite} has no cases to ask.")
    usual = [Recording(key, _USUAL_ANSWER, Place(suite.name)) for key in keys]
    return runs.prepare_submission(suite, usual).estimate


@locked(Lock.LOG)
def start_capture(
    agent: Agent,
    suite: Suite,
    target: Target,
    *,
    declaration: Declaration | None = None,
    requested_by: User | None = None,
) -> Capture:
    """The caller afterwards wakes, or is, a worker."""
    address = check_target(target, agent)
    runs.check_may_submit(agent.operator, agent, suite, Evidence.Provenance.CAPTURED)
    runs.adopted_panel(suite)  # without one, the answers could not be judged
    make_way(agent, suite)
    version = declare_version(agent, declaration or Declaration())
    capture = Capture.objects.create(
        job=Job.objects.create(kind=KIND, payer=agent.operator),
        agent=agent,
        agent_version=version,
        suite_version=suite.adoption().version,
        url=address.url,
        model=target.model or version.model or agent.slug,
        sealed_key=seal(target.key),
        requested_by=requested_by,
    )
    # A lane for each agent, so that a slow endpoint holds up nobody else.
    lane, _ = Lane.objects.get_or_create(
        name=f"endpoint of {agent.slug}", defaults={"concurrency": CALLS_AT_ONCE}
    )
    cases = capture.suite_version.cases.order_by("key").values_list("pk", flat=True)
    jobs.enqueue(capture.job, {lane: [(case, Usage()) for case in cases]})
    return capture


def make_way(agent: Agent, suite: Suite) -> None:
    """An earlier capture must not end after later evidence, and so displace it."""
    earlier = agent.captures.filter(suite_version__suite=suite)
    with locked(Lock.WORK):
        _abandon(earlier, "A later submission took its place.")
        if earlier.filter(job__state=Job.State.RUNNING).exists():
            raise Refused(f"{agent} is being asked the cases of {suite}. Let that run end.")


@transaction.atomic
def mend_capture(capture: Capture, target: Target) -> None:
    """Carry on at a corrected address. What was answered stays answered."""
    address = check_target(target, capture.agent)
    if not jobs.resume(Job.objects.filter(pk=capture.pk).exclude(pause_cause=Cause.STAFF)):
        raise Refused("This run is not waiting for its endpoint.")
    # A key is never sent to an address other than the one that it was given for.
    if target.key or address.url != capture.url:
        capture.sealed_key = seal(target.key)
    capture.url, capture.model = address.url, target.model or capture.model
    capture.save(update_fields=["url", "model", "sealed_key"])


def abandon_stale() -> None:
    stale = Capture.objects.filter(submitted_at__lt=timezone.now() - GIVE_UP_AFTER)
    with locked(Lock.WORK):
        failure = f"It was still paused after {GIVE_UP_AFTER.days} days."
        for capture in _abandon(stale, failure):
            capture_failed.send(Capture, capture=capture)


def close(capture: Capture) -> None:
    """Save how it ended, and forget its key and its copy of the answers."""
    capture.sealed_key = ""
    capture.save()
    capture.cases.update(trajectory=None, failure="")


def _abandon(captures: QuerySet[Capture], failure: str) -> list[Capture]:
    paused = list(captures.filter(job__state=Job.State.PAUSED))
    for capture in paused:
        jobs.replace(Job.objects.filter(pk=capture.pk))
        capture.failure = failure
        close(capture)
    return paused

"""An operator's submission: proposed, priced and then confirmed, by form or by API."""

from dataclasses import asdict, dataclass
from datetime import timedelta

from django.contrib.auth.models import User
from django.core.files.uploadedfile import UploadedFile
from django.utils import timezone

from certification.certificates.models import Certificate
from certification.console.models import Proposal
from certification.site.limits import Limit
from evaluations.agents.models import Agent, AgentVersion
from evaluations.agents.sealing import seal, unseal
from evaluations.agents.versions import Declaration, plan_version
from evaluations.capture import captures
from evaluations.capture.captures import Target
from evaluations.errors import BadFile, Place, Refused
from evaluations.events import runs
from evaluations.events.estimates import Estimate
from evaluations.events.models import Event, Reason, Standing
from evaluations.evidence.files import Source, is_too_deep
from evaluations.evidence.models import Evidence
from evaluations.evidence.readers import read_recordings
from evaluations.ledger import canonical
from evaluations.ledger.locks import Lock, locked
from evaluations.scoring.models import Suite
from evaluations.work import jobs
from evaluations.work.models import Job
from replays.judges.requests import request_replay

MAX_UPLOAD_BYTES = 100 * 2**20
PROPOSAL_LIFE = timedelta(hours=2)
SUBMISSIONS = Limit("submissions", 120, timedelta(hours=1))


@dataclass(frozen=True, slots=True)
class Quote:
    """What confirming would do."""

    estimate: Estimate
    version: AgentVersion
    attempts_left: int | None
    # The same evidence is on record, so nothing would be judged or counted.
    is_known: bool
    opens_review: bool
    # Cases of an upload in which the agent said and called nothing. Each would score 0.
    unanswered: list[str]


def propose(
    agent: Agent, suite: Suite, declaration: Declaration, evidence: UploadedFile | Target
) -> Proposal:
    """Not saved: the API confirms at once, and the form saves it once it has a price."""
    SUBMISSIONS.spend(str(agent.operator_id or agent.slug))
    if is_too_deep(declaration.tools):
        raise Refused("The tools are nested too deeply.")
    if not suite.certifying:
        # A new version is public, and puts certificates under review. Practice must do neither.
        if declaration != Declaration():
            raise Refused("A practice run declares no version. Leave those fields out.")
        declaration = Declaration(label=None if agent.current_version() else "practice")
    proposal = Proposal(
        agent=agent, adoption=suite.adoption(), declaration=canonical.encode(asdict(declaration))
    )
    if isinstance(evidence, Target):
        proposal.endpoint_url = captures.check_target(evidence, agent).url
        proposal.endpoint_model, proposal.sealed_key = evidence.model, seal(evidence.key)
    elif (evidence.size or 0) > MAX_UPLOAD_BYTES:
        cause = f"is over the limit of {MAX_UPLOAD_BYTES >> 20} MiB. Compress it with gzip."
        raise BadFile(Place(evidence.name or ""), cause)
    else:
        proposal.file_name, proposal.file = evidence.name or "", evidence.read()
    return proposal


def quote(proposal: Proposal) -> Quote:
    """Also refuses what confirming would refuse, so that the form can say so."""
    agent, suite = proposal.agent, proposal.adoption.suite
    unanswered = []
    if proposal.endpoint_url:
        estimate, is_known = captures.estimate_capture(suite), False
        runs.check_may_submit(agent.operator, agent, suite, Evidence.Provenance.CAPTURED)
    else:
        submission = _read_upload(proposal)
        estimate, is_known = submission.estimate, _check_upload(proposal, submission)
        unanswered = [t.case.key for t in submission.draft.transcripts if t.is_silent]
    version = plan_version(agent, _declaration(proposal))
    opens_review = version.pk is None and Certificate.objects.filter(agent=agent).live().exists()
    attempts = runs.attempts_left(agent, suite)
    return Quote(estimate, version, attempts, is_known, opens_review, unanswered)


def confirm(proposal: Proposal, by: User | None = None) -> Job:
    """Confirming twice gives the same job."""
    agent, suite, declaration = proposal.agent, proposal.adoption.suite, _declaration(proposal)
    submission = None if proposal.endpoint_url or proposal.job_id else _read_upload(proposal)
    saved = Proposal.objects.filter(pk=proposal.pk)
    with locked(Lock.LOG):
        if job := Job.objects.filter(pk__in=saved.values("job")).first():
            return job
        if suite.adoption() != proposal.adoption:
            raise Refused(f"The cases or judges of {suite} have just changed. Submit again.")
        if submission:
            if not _check_upload(proposal, submission):
                captures.make_way(agent, suite)
            job = runs.submit(
                agent, submission, declaration=declaration, payer=agent.operator, requested_by=by
            ).job
        else:
            key = unseal(proposal.sealed_key)
            target = Target(proposal.endpoint_url, proposal.endpoint_model, key)
            job = captures.start_capture(
                agent, suite, target, declaration=declaration, requested_by=by
            ).job
        saved.update(job=job, file=b"", sealed_key="", declaration=canonical.encode({}))
        jobs.wake_workers()
    return job


def ask_for_replay(event: Event, note: str = "", by: User | None = None) -> Job:
    """Under the suite's adopted panel, at the operator's cost."""
    if event.standing != Standing.OFFICIAL:
        raise Refused("Only an official event can be replayed on request.")
    run = request_replay(
        event, Reason.OPERATOR_REQUEST, note=note, payer=event.agent.operator, requested_by=by
    )
    jobs.wake_workers()
    return run.job


def forget_proposals() -> None:
    Proposal.objects.filter(created_at__lt=timezone.now() - PROPOSAL_LIFE).delete()


def _declaration(proposal: Proposal) -> Declaration:
    return Declaration(**canonical.decode(bytes(proposal.declaration)))


def _read_upload(proposal: Proposal) -> runs.Submission:
    suite = proposal.adoption.suite
    if not suite.allows_uploads:  # before the file is matched, which would name the cases
        runs.check_may_submit(None, proposal.agent, suite, Evidence.Provenance.UPLOADED)
    source = Source(proposal.file_name, bytes(proposal.file))
    return runs.prepare_submission(suite, read_recordings(source))


def _check_upload(proposal: Proposal, submission: runs.Submission) -> bool:
    """Whether this evidence is known already, in which case no limit applies."""
    agent, uploaded = proposal.agent, Evidence.Provenance.UPLOADED
    if runs.known_evidence(agent, submission.draft, uploaded):
        return True
    runs.check_may_submit(agent.operator, agent, proposal.adoption.suite, uploaded)
    return False

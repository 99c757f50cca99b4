"""Matching recordings to a suite's cases, and storing them as evidence."""

from collections.abc import Sequence
from dataclasses import dataclass

from evaluations.agents.models import AgentVersion
from evaluations.errors import BadFile, Place, listed
from evaluations.evidence.models import Evidence, Transcript
from evaluations.evidence.trajectory import Recording
from evaluations.ledger import canonical
from evaluations.ledger.models import Blob
from evaluations.scoring.models import SuiteCase, SuiteVersion


@dataclass(frozen=True, slots=True)
class Draft:
    """Evidence that is checked, hashed and compressed, so that storing it holds no lock long."""

    suite_version: SuiteVersion
    digest: str
    transcripts: list[Transcript]

    def store(self, version: AgentVersion, provenance: str) -> Evidence:
        evidence = Evidence.objects.create(
            agent=version.agent,
            agent_version=version,
            suite_version=self.suite_version,
            digest=self.digest,
            provenance=provenance,
        )
        blobs = [blob for t in self.transcripts for blob in (t.content, t.annex) if blob]
        for blob in blobs:
            blob.owner_id = version.agent.operator_id
        Blob.objects.bulk_create(blobs, batch_size=500)
        for transcript in self.transcripts:
            transcript.evidence = evidence
        Transcript.objects.bulk_create(self.transcripts)
        return evidence


def draft_evidence(suite_version: SuiteVersion, recordings: Sequence[Recording]) -> Draft:
    cases = {case.key: case for case in suite_version.cases.select_related("content")}
    for recording in recordings:
        check_is_whole(recording)
    _check_cases(suite_version, cases, recordings)
    ordered = sorted(recordings, key=lambda recording: recording.case)
    transcripts = [_transcript(cases[recording.case], recording) for recording in ordered]
    content = {transcript.case.key: transcript.content.digest for transcript in transcripts}
    digest = canonical.digest({"suite": suite_version.digest, "trajectories": content})
    return Draft(suite_version, digest, transcripts)


def check_is_whole(recording: Recording) -> None:
    """Judges must score what happened, and all of it."""
    if not recording.has_case_id:
        cause = 'names no case. Give it a "case", or tag its trace with "rejudge.case_id".'
    elif recording.gaps:
        cause = f'case "{recording.case}" is incomplete. {" ".join(recording.gaps)}'
    elif recording.omitted:
        kinds = listed(f'"{kind}"' for kind in recording.omitted)
        cause = f'case "{recording.case}" has a part of type {kinds}, and judges read text only.'
    else:
        return
    raise BadFile(recording.place, cause)


def _transcript(case: SuiteCase, recording: Recording) -> Transcript:
    trajectory = recording.trajectory.asked(case.case.input)
    annex = recording.circumstances()
    transcript = Transcript(
        case=case,
        content=Blob.holding(trajectory.document(), owner_id=None),
        annex=Blob.holding(annex, owner_id=None) if annex else None,
        is_silent=trajectory.is_silent,
    )
    transcript.trajectory = trajectory
    return transcript


def _check_cases(
    suite_version: SuiteVersion, cases: dict[str, SuiteCase], recordings: Sequence[Recording]
) -> None:
    """Leaving out hard cases must not raise a score, so only an exact match will do."""
    seen: set[str] = set()
    unknown, repeated = [], []
    for recording in recordings:
        if recording.case not in cases:
            unknown.append(recording)
        elif recording.case in seen:
            repeated.append(recording)
        seen.add(recording.case)

    problems = []
    if unknown:
        problems.append(f"has cases that {suite_version} lacks: {listed(r.case for r in unknown)}")
    if repeated:
        problems.append(f"repeats cases: {listed(dict.fromkeys(r.case for r in repeated))}")
    if missing := sorted(cases.keys() - seen):
        count = f"{len(missing)} of the {len(cases)}"
        problems.append(f"lacks {count} cases of {suite_version}: {listed(missing)}")
    if problems:
        at_fault = [*unknown, *repeated]
        place = at_fault[0].place if at_fault else Place(recordings[0].place.file)
        raise BadFile(place, "; ".join(problems) + ".")

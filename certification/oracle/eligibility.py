"""May an escrow or procurement system rely on this agent? Yes or no, and why."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from urllib.parse import urlencode

from django.urls import reverse

from certification.certificates.models import Certificate, Tier
from certification.oracle.freshness import Freshness
from certification.oracle.scores import NoScore, Score, public_score
from evaluations.agents.models import Agent
from evaluations.errors import Refused, listed
from evaluations.events.models import Event
from evaluations.evidence.models import Evidence
from replays.judges.integrity import flag_on


@dataclass(frozen=True, slots=True)
class Terms:
    tier: str
    suite: str = ""
    # Empty for the agent's current version.
    version: str = ""
    provenance: str = ""
    max_judging_age_days: int | None = None
    max_evidence_age_days: int | None = None


@dataclass(frozen=True, slots=True)
class Eligibility:
    request_url: str
    # By code, what stands in the way.
    obstacles: dict[str, str] = field(default_factory=dict)
    certificate: Certificate | None = None
    event: Event | None = None
    freshness: Freshness | None = None

    @property
    def eligible(self) -> bool:
        return not self.obstacles

    @property
    def codes(self) -> list[str]:
        return list(self.obstacles)

    @property
    def reasons(self) -> list[str]:
        return list(self.obstacles.values())

    @property
    def summary(self) -> str:
        if self.certificate and self.eligible:
            return f"Yes. It holds a live {self.certificate.tier} certificate that meets the terms."
        return " ".join(["No.", *self.reasons])


def check_eligibility(agent: Agent, terms: Terms) -> Eligibility:
    ladder = {tier.name.lower(): tier for tier in Tier.objects.all()}
    if terms.tier.lower() not in ladder:
        raise Refused(f"There is no tier {terms.tier!r}. There are: {listed(ladder)}.")
    url = reverse("request-new", args=[agent.slug])
    try:
        score = public_score(agent.slug, terms.suite)
    except NoScore as absence:
        return Eligibility(url, {"no_score": str(absence)})
    url += "?" + urlencode({"suite": score.event.suite.name})

    def on(certificate: Certificate) -> Eligibility:
        # Ages and provenance are those of the certified evidence, as it was last judged.
        judged = Event.objects.filter(evidence=certificate.event.evidence_id).counting()
        event = judged.with_lineage()[0]
        freshness = Freshness.of(event, score.moment)
        obstacles = dict(_of_certificate(certificate, terms, ladder))
        obstacles |= _of_evidence(event.evidence, freshness, terms)
        if flag := flag_on(score.event) or flag_on(certificate.event):
            obstacles["integrity_flag"] = str(flag)
        return Eligibility(url, obstacles, certificate, event, freshness)

    # Each version of a suite can have its own live certificate.
    answers = [on(certificate) for certificate in score.certificates if certificate.is_live]
    return min(answers, key=lambda a: len(a.obstacles), default=_uncertified(score, url))


def _uncertified(score: Score, url: str) -> Eligibility:
    last = score.certificate
    why = f"Its last certificate is {last.state}." if last else "It holds no certificate."
    return Eligibility(url, {"no_certificate": why}, last, score.event, score.freshness)


def _of_certificate(
    certificate: Certificate, terms: Terms, ladder: dict[str, Tier]
) -> Iterator[tuple[str, str]]:
    # By today's ladder, so that moving a threshold does not demote a certificate in force.
    held, wanted = ladder.get(certificate.tier.lower(), certificate), ladder[terms.tier.lower()]
    if held.threshold < wanted.threshold:
        yield "tier_too_low", f"Its certificate is {certificate.tier}, which is below {wanted}."
    if certificate.lower_score_pending:
        yield "lower_score_under_review", "A later, lower score is awaiting review."


def _of_evidence(
    evidence: Evidence, freshness: Freshness, terms: Terms
) -> Iterator[tuple[str, str]]:
    certified = evidence.agent_version.label
    asked = terms.version or str(evidence.agent.current_version())
    if asked != certified:
        yield "uncertified_version", f"Version {certified} is certified, and {asked} is not."
    if terms.provenance == Evidence.Provenance.CAPTURED != evidence.provenance:
        yield "not_captured", "The certified evidence was uploaded by the operator, not captured."
    ages = [
        ("judging", freshness.judging, terms.max_judging_age_days, "a replay"),
        ("evidence", freshness.evidence, terms.max_evidence_age_days, "fresh evidence"),
    ]
    for what, age, most, remedy in ages:
        if most is not None and age.span > timedelta(days=most):
            yield f"{what}_too_old", f"The {what} is over {most} days old. Ask for {remedy}."

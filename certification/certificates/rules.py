"""What an event must be to carry a certificate."""

from datetime import timedelta

from dateutil.relativedelta import relativedelta
from django.utils import timezone

from evaluations.agents.models import Agent
from evaluations.errors import Refused
from evaluations.events.models import Event
from evaluations.programme.models import Programme
from evaluations.scoring.models import Suite


def canonical_event(agent: Agent, suite: Suite) -> Event | None:
    return agent.events.filter(suite=suite).counting().with_lineage().first()


def is_judging_old(event: Event, programme: Programme) -> bool:
    return event.recorded_at <= timezone.now() - timedelta(days=programme.max_judging_age_days)


def check_evidence_age(event: Event, programme: Programme) -> None:
    months = programme.max_evidence_age_months
    if event.evidence.submitted_at <= timezone.now() - relativedelta(months=months):
        raise Refused(f"This evidence is over {months} months old. New evidence is needed.")


def check_evidence_is_current(event: Event) -> None:
    if event.evidence.is_outdated:
        raise Refused(f"{event.agent} has changed since this evidence. New evidence is needed.")
    if event.evidence.suite_version != event.suite.adoption().version:
        raise Refused(f"{event.suite} has changed since this evidence. New evidence is needed.")

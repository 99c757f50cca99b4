"""What an operator decides about an agent's traces: its rules, and its settings."""

from django.db import transaction
from django.db.models import Max, QuerySet

from evaluations.agents.models import Agent
from evaluations.errors import Refused, plain_text
from evaluations.events.runs import check_may_spend
from evaluations.evidence.files import Source
from evaluations.ledger import canonical
from evaluations.ledger.locks import Lock, locked
from evaluations.scoring.layers import Rules
from evaluations.scoring.layers.rules_file import read_rules
from evaluations.scoring.models import Adoption, Panel
from evaluations.traces import judging
from evaluations.traces.models import RulesVersion, Tracing
from evaluations.traces.scrubbing import checked_patterns

MAX_RULES_CHARACTERS = 500_000


def rules_of(agent: Agent) -> Rules:
    return Tracing.of(agent).rules


def save_rules(agent: Agent, text: str, *, author: str = "") -> RulesVersion:
    """A new version, unless the text is unchanged. Stored traces are then checked again."""
    plain_text(text, "The rules", MAX_RULES_CHARACTERS)
    text = text.replace("\r\n", "\n").rstrip()
    is_blank = all(line.lstrip().startswith("#") for line in text.splitlines() if line.strip())
    rules = Rules() if is_blank else read_rules(Source("The rules", text.encode()))
    with transaction.atomic():
        tracing = Tracing.lock(agent.pk)
        present = tracing.rules_version
        if present and present.text == text:
            return present
        version = agent.rules_versions.create(
            number=present.number + 1 if present else 1,
            text=text,
            body=canonical.encode(rules.document()),
            author=author,
        )
        tracing.rules_version, tracing.scored_under = version, ""
        tracing.generation += 1
        tracing.save()
    return version


def panels_on_offer() -> QuerySet[Panel]:
    """Those that suites have adopted. Built-in judges need a reference, which a trace lacks."""
    latest = Adoption.objects.values("suite").annotate(latest=Max("pk")).values("latest")
    panels = Panel.objects.filter(pk__in=Adoption.objects.filter(pk__in=latest).values("panel"))
    able = [
        panel.pk
        for panel in panels
        if panel.seated and not any(judge.spec.is_built_in for judge in panel.seated)
    ]
    return Panel.objects.filter(pk__in=able).order_by("name")


def configure(
    agent: Agent,
    *,
    retention_days: int,
    patterns: str = "",
    judged_percent: int = 0,
    panel: Panel | None = None,
) -> None:
    patterns = "\n".join(checked_patterns(plain_text(patterns, "The patterns", 10_000)))
    if judged_percent and panel is None:
        raise Refused("Choose a panel, or show 0 percent of traces to judges.")
    if judged_percent and agent.operator:
        check_may_spend(agent.operator)
    with locked(Lock.WORK):
        tracing = Tracing.lock(agent.pk)
        if not judged_percent or panel != tracing.panel:
            judging.call_off(agent)
        tracing.retention_days, tracing.patterns = retention_days, patterns
        tracing.judged_percent, tracing.panel = judged_percent, panel
        tracing.generation += 1
        tracing.save()

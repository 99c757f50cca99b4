from django import template

from certification.drift.wording import sentences
from evaluations.events.models import Event
from evaluations.scoring.arithmetic import trimmed_each_side
from evaluations.scoring.models import Panel
from replays.campaigns.running import in_words
from replays.drift.accounts import account_for
from replays.stability.tallies import JudgeRecord, judge_records

register = template.Library()


@register.filter
def percent(share: float | None) -> str:
    return "none" if share is None else f"{share:.1%}"


@register.filter
def trimmed(panel: Panel) -> int:
    """How many scores it drops at each end when every judge answers."""
    seats = len(panel.spec.judges)
    return trimmed_each_side(seats, seats, panel.spec.trim)


register.filter("usage", in_words)


@register.simple_tag
def judges_of(event: Event) -> list[JudgeRecord]:
    return judge_records(event.tallies.all())


@register.simple_tag
def drift_sentences(event: Event) -> list[str]:
    account = account_for(event)
    return sentences(account) if account else []

from django import template

from certification.drift.wording import sentences
from evaluations.events.models import Event
from replays.campaigns.running import in_words
from replays.drift.accounts import account_for
from replays.stability.tallies import JudgeRecord, judge_records

register = template.Library()


@register.filter
def percent(share: float | None) -> str:
    return "none" if share is None else f"{share:.1%}"


register.filter("usage", in_words)


@register.simple_tag
def judges_of(event: Event) -> list[JudgeRecord]:
    return judge_records(event.tallies.all())


@register.simple_tag
def drift_sentences(event: Event) -> list[str]:
    account = account_for(event)
    return sentences(account) if account else []

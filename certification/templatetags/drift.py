from django import template

from certification.drift.wording import sentences
from evaluations.events.models import Event
from replays.drift.accounts import account_for

register = template.Library()


@register.simple_tag
def drift_sentences(event: Event) -> list[str]:
    account = account_for(event)
    return sentences(account) if account else []

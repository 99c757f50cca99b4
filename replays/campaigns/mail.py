"""Telling each operator of a campaign, and of what it did to that operator's scores."""

from collections import defaultdict

from evaluations.programme.outbox import mail_operator
from replays.campaigns.models import Campaign


def announce(campaign: Campaign) -> None:
    _tell_operators(campaign, "announced")


def report(campaign: Campaign) -> None:
    _tell_operators(campaign, "finished")


def _tell_operators(campaign: Campaign, news: str) -> None:
    by_operator = defaultdict(list)
    for item in campaign.items.with_lineage().select_related("event__agent__operator"):
        by_operator[item.event.agent.operator].append(item)
    is_public = Campaign.objects.public().filter(pk=campaign.pk).exists()
    for operator, items in by_operator.items():
        context = {"campaign": campaign, "items": items, "is_public": is_public}
        key = f"campaign:{campaign.pk}:{news}"
        mail_operator(key, operator, f"drift/mail/{news}.txt", context)

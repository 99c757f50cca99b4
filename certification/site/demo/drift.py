"""The demo's change of judges."""

from evaluations.errors import Refused
from evaluations.scoring.models import Panel, Suite
from replays.campaigns import planning, running
from replays.campaigns.models import Campaign


def adopt_strict_panel(suite: Suite) -> Campaign | None:
    """Adopt it, and see the campaign through in this process. It carries on if it was cut short."""
    strict = Panel.named("strict")
    if suite.adoption().panel != strict:
        note = "The new panel also marks down text that the question did not call for."
        planning.adopt_panel(suite, strict, note=note)
    campaign = suite.campaigns.filter(kind=Campaign.Kind.ADOPTION, panel=strict).last()
    if campaign:
        running.run_to_end(campaign)
        if campaign.is_open:
            raise Refused(f"{campaign} could not finish. {campaign.obstacle}")
    return campaign

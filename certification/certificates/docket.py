"""Where one agent stands on one suite, and the decisions that are open to a reviewer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property, partial

from django.contrib.auth.models import User

from certification.certificates import decisions, rules
from certification.certificates.models import Certificate, Decision, Review, Tier
from evaluations.errors import Refused
from evaluations.events.models import Event
from evaluations.ledger.locks import Lock, locked
from evaluations.programme.models import Programme

ASK_FOR_EVIDENCE = "request_evidence"

_GRANTS = {
    Decision.Kind.GRANT: "Grant {}",
    Decision.Kind.RENEW: "Renew {}",
    Decision.Kind.CHANGE_TIER: "Change the tier to {}",
}


@dataclass(frozen=True, slots=True)
class Option:
    value: str
    label: str
    act: Callable[..., object]
    # Why it cannot be chosen. Empty if it can.
    refusal: str = ""


class Docket:
    """Everything is read as of the canonical event that it is given."""

    def __init__(self, event: Event) -> None:
        self.event, self.agent, self.suite = event, event.agent, event.suite
        held = self.agent.certificates.filter(suite=self.suite).live()
        self.live = list(held.with_lineage())
        waiting = self.agent.reviews.filter(suite=self.suite).open()
        self.reviews: list[Review] = list(waiting.select_related("version").order_by("due_at"))
        past = self.agent.decisions.filter(suite=self.suite).select_related("decided_by", "grants")
        self.decisions = list(past.order_by("-leaf_id")[:20])
        self.tiers, self.programme = list(Tier.objects.all()), Programme.current()

    @property
    def certificate(self) -> Certificate | None:
        """The live one in the canonical event's series."""
        series = self.event.evidence.suite_version_id
        return next((c for c in self.live if c.event.evidence.suite_version_id == series), None)

    @property
    def seen(self) -> str:
        """What a reviewer had before them: the score, the last decision and what was waiting."""
        last = self.decisions[0].pk if self.decisions else ""
        waiting = [str(row.pk) for row in (*self.reviews, *self.live)]
        return f"{self.event.pk}/{last}/{','.join(sorted(waiting))}"

    def check_unchanged(self, seen: str) -> None:
        event, _, rest = seen.partition("/")
        if self.decisions and rest.partition("/")[0] != str(self.decisions[0].pk):
            last = self.decisions[0]
            who = f"Reviewer {last.decided_by}" if last.decided_by else "Staff at the command line"
            change = f"{who} decided this ({last.get_kind_display().lower()})"
        elif event != str(self.event.pk):
            change = "The score has moved"
        elif seen != self.seen:
            change = "A review opened or a certificate ended"
        else:
            return
        raise Refused(f"{change} since you opened this page, so nothing was recorded. Look again.")

    @cached_property
    def options(self) -> list[Option]:
        event = self.event
        waiting = list(rules.reviews_answered_by(event))
        return [
            *self._grants(),
            Option(
                ASK_FOR_EVIDENCE, "Ask for new evidence", partial(decisions.request_evidence, event)
            ),
            Option(
                "reject",
                "Reject, and grant nothing",
                partial(decisions.reject, event),
                _refusal(partial(rules.check_reject, event, waiting, self.certificate)),
            ),
            *(
                Option(
                    f"revoke:{held.pk}",
                    f"Revoke the {held.tier} certificate on {held.event.evidence.suite_version}",
                    partial(decisions.revoke, held),
                )
                for held in self.live
            ),
        ]

    def _grants(self) -> Iterator[Option]:
        event, previous = self.event, self.certificate
        refusal = _refusal(partial(rules.check_certifiable, event, self.programme))
        held = [tier for tier in self.tiers if tier.is_met_by(event)]
        if refusal or not held:
            refusal = refusal or _refusal(partial(rules.tier_held, event))
            label = "Renew or change the tier" if previous else "Grant"
            yield Option("grant", label, partial(decisions.grant, event), refusal)
            return
        staleness = rules.staleness(event)
        for tier in held:
            refusal = _refusal(partial(rules.check_grant, tier, previous, staleness))
            if not refusal and rules.is_repeat(event, tier, previous):
                refusal = "The certificate rests on this event. A renewal needs a new judging."
            label = _GRANTS[rules.kind_of_grant(tier, previous)].format(tier)
            act = partial(decisions.grant, event, tier=tier)
            yield Option(f"grant:{tier.name}", label, act, refusal)


@locked(Lock.LOG)
def decide(
    event: Event, choice: str, *, seen: str, reason: str, by: User, due: date | None = None
) -> Decision:
    """Record one of the docket's options, unless anything changed after the reviewer saw it."""
    docket = Docket(rules.canonical_event(event.agent, event.suite) or event)
    docket.check_unchanged(seen)
    option = next((option for option in docket.options if option.value == choice), None)
    if option is None or option.refusal:
        raise Refused(option.refusal if option else "That decision is no longer open. Look again.")
    if choice != ASK_FOR_EVIDENCE:
        option.act(reason=reason, by=by)
    elif due:
        option.act(reason=reason, by=by, due=due)
    else:
        raise Refused("Give the date by which the new evidence is due.")
    return docket.agent.decisions.latest("leaf_id")


def _refusal(check: Callable[[], object]) -> str:
    try:
        check()
    except Refused as refusal:
        return str(refusal)
    return ""

"""What has happened since a commitment that its holder must hear of."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from django.db import transaction

from certification.certificates.models import Certificate, State, Tier
from certification.commitments.models import Commitment
from evaluations.events.models import Event
from evaluations.programme.outbox import queue_mail
from evaluations.scoring.arithmetic import shown


@dataclass(frozen=True, slots=True)
class News:
    # The same news always has the same key, so it is mailed once.
    key: str
    headline: str
    text: str
    url: str


class Series:
    """An agent's present position on a suite, read once for all the commitments to it."""

    def __init__(self, event: Event) -> None:
        same = {"agent": event.agent_id, "suite": event.suite_id}
        self.canonical = Event.objects.filter(**same).counting().with_lineage().first()
        self._tiers = list(Tier.objects.all())
        issued = Certificate.objects.filter(**same).with_state()
        self._certificates = list(issued.select_related("ended_by__grants").reverse())

    def news_for(self, commitment: Commitment) -> list[News]:
        return [*self._of_score(commitment), *self._of_certificates(commitment)]

    def _of_score(self, commitment: Commitment) -> Iterator[News]:
        pinned, latest = commitment.event, self.canonical
        if latest is None or latest.recorded_at <= commitment.committed_at:
            return
        # Another version of the suite is another series, and its scores do not compare.
        if latest.evidence.suite_version_id != pinned.evidence.suite_version_id:
            return
        before, now = (Tier.earned_by(event, self._tiers) for event in (pinned, latest))
        if before and (now is None or now.threshold < before.threshold):
            text = (
                f"A later verdict scores {shown(latest.composite or 0)}, which "
                f"reaches {now or 'no tier'}. The verdict that you relied on reaches {before}."
            )
            key = f"tier {now.pk if now else 'none'}"
            yield News(key, f"score fell below {before}", text, latest.get_absolute_url())

    def _of_certificates(self, commitment: Commitment) -> Iterator[News]:
        """The one that was live, and every later one, so that a renewal does not end the watch."""
        for held in self._certificates:
            if held.pk != commitment.certificate_id and held.issued_at <= commitment.committed_at:
                continue
            if ending := _bad_ending(held):
                headline = f"{held.tier} certificate {ending}"
                text = f"The agent's {headline}."
                yield News(f"certificate {held.pk}", headline, text, held.get_absolute_url())


def tell_holders() -> None:
    listening = Commitment.objects.exclude(confirmed_at=None).order_by("event_id")
    listening = listening.select_related("event__agent", "event__suite", "event__evidence")
    for event, commitments in groupby(listening.defer("receipt"), lambda row: row.event):
        series = Series(event)
        for commitment in commitments:
            for news in series.news_for(commitment):
                if news.key not in commitment.told:
                    _tell(commitment, news)


@transaction.atomic
def _tell(commitment: Commitment, news: News) -> None:
    commitment.told.append(news.key)
    listening = Commitment.objects.filter(pk=commitment.pk).exclude(confirmed_at=None)
    if listening.update(told=commitment.told):
        context = {"commitment": commitment, "event": commitment.event, "news": news}
        key = f"commitment {commitment.pk} {news.key}"
        queue_mail(key, [commitment.email], "commitments/mail/news.txt", context)


def _bad_ending(held: Certificate) -> str | None:
    if held.state == State.REVOKED:
        return "was revoked"
    if held.state == State.EXPIRED:
        return "has lapsed" if held.has_lapsed else "has expired"
    successor = held.ended_by.grants if held.state == State.SUPERSEDED else None
    if successor and successor.tier != held.tier and successor.threshold < held.threshold:
        return f"was downgraded to {successor.tier}"
    return None

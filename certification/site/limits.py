"""Rate limits for forms. They are counted in the database, so they hold across processes."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from ipaddress import IPv6Address, IPv6Network, ip_address

from django.conf import settings
from django.db import transaction
from django.db.models import F
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.timesince import timeuntil

from certification.site.models import Tally
from evaluations.errors import Refused


class TooOften(Refused):
    def __init__(self, what: str, resets_at: datetime) -> None:
        wait = timeuntil(resets_at + timedelta(minutes=1), depth=2)
        super().__init__(f"There have been too many {what}. Try again in {wait}.")
        self.resets_at = resets_at


@dataclass(frozen=True, slots=True)
class Limit:
    """`Limit("log-in attempts", 10, timedelta(minutes=5)).spend(client_address(request))`"""

    # A plural noun. It is shown in the refusal, and keeps one limit's counts from another's.
    what: str
    most: int
    period: timedelta

    def spend(self, who: str) -> None:
        """Count one use, or raise `TooOften`. The period starts at the first use."""
        now = timezone.now()
        # Keyed, so that the table holds nobody's address.
        key = salted_hmac(self.what, who, algorithm="sha256").hexdigest()
        with transaction.atomic():
            Tally.objects.filter(resets_at__lte=now).delete()
            tally, _ = Tally.objects.get_or_create(
                key=key, defaults={"resets_at": now + self.period}
            )
            spent = Tally.objects.filter(key=key, count__lt=self.most).update(count=F("count") + 1)
        if not spent:
            raise TooOften(self.what, tally.resets_at)


def client_address(request: HttpRequest) -> str:
    """Whom to count a request against. One IPv6 customer holds a whole /64."""
    address = str(request.META.get("REMOTE_ADDR", ""))
    # An https site is behind a proxy. Only the last entry is the proxy's own word.
    if settings.SECURE_PROXY_SSL_HEADER:
        address = request.headers.get("X-Forwarded-For", address).rpartition(",")[2].strip()
    try:
        parsed = ip_address(address)
    except ValueError:
        return address
    if isinstance(parsed, IPv6Address):
        return str(parsed.ipv4_mapped or IPv6Network((int(parsed), 64), strict=False))
    return address

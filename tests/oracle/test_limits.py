from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from certification.site.limits import Limit, TooOften, client_address
from certification.site.models import Tally

TRIES = Limit("tries", 2, timedelta(hours=1))


def test_a_limit_counts_each_person_apart_and_lifts_when_its_period_ends(db):
    TRIES.spend("ann"), TRIES.spend("ann"), TRIES.spend("bo")
    with pytest.raises(TooOften, match=r"too many tries\. Try again in 1.hour"):
        TRIES.spend("ann")
    with time_machine.travel(timezone.now() + timedelta(minutes=61)):
        TRIES.spend("ann")
    assert Tally.objects.get().count == 1


def test_a_forwarded_address_is_believed_only_behind_a_proxy(rf, settings):
    request = rf.get("/", headers={"X-Forwarded-For": "192.0.2.1, 2001:db8::1:2"})
    assert client_address(request) == "127.0.0.1"
    settings.SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    assert client_address(request) == "2001:db8::/64"

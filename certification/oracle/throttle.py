"""The oracle's rate limit. Each process counts in memory, so a read never waits on a write."""

import time
from collections import Counter

from django.conf import settings
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle
from rest_framework.views import APIView

from certification.site.limits import client_address


class ReadThrottle(BaseThrottle):
    _minute = 0
    _reads: Counter[str] = Counter()

    def allow_request(self, request: Request, view: APIView) -> bool:
        client = client_address(request)
        if client in settings.API_UNLIMITED:
            return True
        minute = int(time.time() // 60)
        if minute != ReadThrottle._minute:
            ReadThrottle._minute, ReadThrottle._reads = minute, Counter()
        self._reads[client] += 1
        return self._reads[client] <= int(settings.API_READS_PER_MINUTE)

    def wait(self) -> float:
        return 60 - time.time() % 60

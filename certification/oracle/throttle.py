"""The oracle's rate limit. Each process counts in memory, so a read never waits on a write."""

import time
from collections import Counter

import environ
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle
from rest_framework.views import APIView

from certification.site.limits import client_address

_env = environ.Env()


class ReadThrottle(BaseThrottle):
    per_minute: int = _env.int("REJUDGE_API_READS_PER_MINUTE", 6000)
    unlimited: list[str] = _env.list("REJUDGE_API_UNLIMITED", default=["127.0.0.1", "::/64"])

    _minute = 0
    _reads: Counter[str] = Counter()

    def allow_request(self, request: Request, view: APIView) -> bool:
        client = client_address(request)
        if client in self.unlimited:
            return True
        minute = int(time.time() // 60)
        if minute != ReadThrottle._minute:
            ReadThrottle._minute, ReadThrottle._reads = minute, Counter()
        self._reads[client] += 1
        return self._reads[client] <= self.per_minute

    def wait(self) -> float:
        return 60 - time.time() % 60

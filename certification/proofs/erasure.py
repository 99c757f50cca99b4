"""Erasing leaked or personal text. Its digest stays, so every proof and score still holds."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import batched
from typing import Any

from django.contrib.auth.models import User
from django.db import connection, transaction

from certification.proofs.models import ErasedText, Erasure
from evaluations.errors import Refused, listed, plain_text
from evaluations.events.models import Event, Judgment, Run, Scorecard
from evaluations.evidence.models import Transcript
from evaluations.ledger import canonical, log
from evaluations.ledger.locks import Lock, locked
from evaluations.ledger.models import Blob
from evaluations.scoring.models import SuiteCase
from evaluations.work.models import Job

SHORTEST_PHRASE = 4
_BATCH = 500


@dataclass(slots=True)
class Plan:
    """What an erasure would take, for staff to see before they confirm."""

    phrase: str = ""
    blobs: set[int] = field(default_factory=set)
    # Those that could no longer be replayed, and the suites' cases that could no longer be asked.
    evidence: set[int] = field(default_factory=set)
    cases: set[int] = field(default_factory=set)

    @property
    def digest(self) -> str:
        return canonical.digest(sorted(self.blobs))


def plan_for_phrase(phrase: str) -> Plan:
    """Every stored text that holds the phrase, whatever its capitals and spacing."""
    phrase = _folded(phrase)
    if len(phrase) < SHORTEST_PHRASE:
        raise Refused(f"Give at least {SHORTEST_PHRASE} characters of the text.")
    found = [
        blob.pk
        for blob in Blob.objects.exclude(body=None).iterator(100)
        if any(phrase in _folded(text) for text in _texts(blob.value))
    ]
    return _with_what_may_quote(Plan(phrase), found)


def plan_for_case(event: Event, case: str) -> Plan:
    """The whole conversation of one case."""
    transcript = event.evidence.transcripts.filter(case__key=case.strip()).first()
    if transcript is None:
        raise Refused(f"That event has no conversation for case {case!r}.")
    return _with_what_may_quote(Plan(), [transcript.content_id])


@locked(Lock.LOG)
def erase(plan: Plan, *, reason: str, by: User) -> Erasure:
    reason = plain_text(reason, "The reason")
    if not reason or (plan.phrase and plan.phrase in _folded(reason)):
        raise Refused("Give a reason that does not repeat the text: it can never be erased.")
    # Again, now that no run can start or end: one may have added replies since the plan.
    plan = _with_what_may_quote(Plan(), plan.blobs)
    if not plan.blobs:
        raise Refused("There is no such text to erase.")
    running = Run.objects.filter(job__state=Job.State.RUNNING)
    if busy := [str(run) for run in running if run.evidence_id in plan.evidence]:
        raise Refused(f"Judges are reading this text now ({listed(busy)}). Wait for that to end.")

    batches = [Blob.objects.filter(pk__in=batch) for batch in batched(plan.blobs, _BATCH)]
    digests = [digest for batch in batches for digest in batch.values_list("digest", flat=True)]
    erasure = Erasure(reason=reason, erased_by=by)
    erasure.leaf = log.append("erasure", erasure.leaf_content(digests))
    erasure.recorded_at = erasure.leaf.recorded_at
    erasure.save()
    ErasedText.objects.bulk_create(ErasedText(blob_id=pk, erasure=erasure) for pk in plan.blobs)
    for batch in batches:
        batch.update(body=None)
    transaction.on_commit(_drop_old_pages, robust=True)
    return erasure


def _with_what_may_quote(plan: Plan, found: Iterable[int]) -> Plan:
    """Whatever was written about a conversation goes with it, since it may paraphrase."""
    wanted: set[int | None] = set()
    cases: dict[int, dict[int, str]] = defaultdict(dict)
    for batch in batched(found, _BATCH):
        wanted.update(batch)
        plan.cases.update(SuiteCase.objects.filter(content__in=batch).values_list("pk", flat=True))
        holding = Transcript.objects.filter(content__in=batch)
        wanted.update(holding.values_list("annex_id", flat=True))
        touched = holding | Transcript.objects.filter(case__content__in=batch)
        for evidence_id, case_id, key in touched.values_list("evidence_id", "case_id", "case__key"):
            cases[evidence_id][case_id] = key
    plan.evidence.update(cases)
    for evidence_id, keys in cases.items():
        wanted.update(_written_about(evidence_id, keys))
    for ids in batched(filter(None, wanted), _BATCH):
        unerased = Blob.objects.filter(pk__in=ids).exclude(body=None)
        plan.blobs.update(unerased.values_list("pk", flat=True))
    return plan


def _written_about(evidence_id: int, keys: dict[int, str]) -> Iterator[int]:
    """Judges' replies and checks' findings, for the cases whose `keys` are given by row id."""
    replies = Judgment.objects.filter(run__evidence=evidence_id).values_list("case_id", "reply_id")
    yield from (reply_id for case_id, reply_id in replies if case_id in keys)
    scorecards = Scorecard.objects.filter(event__evidence=evidence_id)
    for findings in Blob.objects.filter(pk__in=scorecards.values("findings")).exclude(body=None):
        if findings.value.keys() & keys.values():
            yield findings.pk


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def _drop_old_pages() -> None:
    """SQLite's write-ahead log would keep the text until its pages were reused."""
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")

"""Turning a run's judgments into an event, in one transaction."""

import re
import uuid
from collections import defaultdict
from compression import zstd
from dataclasses import asdict, dataclass
from decimal import Decimal
from typing import Any

import orjson
from django.db.models import F
from django.dispatch import Signal

from evaluations.events.models import Event, Run, Scorecard, Standing
from evaluations.evidence.models import Evidence
from evaluations.ledger import canonical, log
from evaluations.ledger.locks import Lock, locked
from evaluations.ledger.models import Blob
from evaluations.programme.models import Programme
from evaluations.scoring.models import Panel
from evaluations.scoring.scorecard import Line, Rule, Verdict, reach_verdict
from evaluations.work import jobs
lazy from evaluations.scoring import checks

# Sent inside the transaction, with `event`. Receivers only insert uniquely keyed rows.
event_recorded = Signal()

# Where orjson and RFC 8785 differ: 8.0, exponents, and the order of keys beyond U+FFFF.
_SPELT_OTHERWISE = re.compile(rb"\.0[,}\]]|e[-+]?\d+[,}\]]|[\xf0-\xf4]")

_PUBLIC_FIELDS = (
    "status",
    "detail",
    "scores",
    "parameters",
    "served_model",
    "fingerprint",
    "input_tokens",
    "output_tokens",
    "cost",
    "latency_ms",
    "attempts",
)


@dataclass(frozen=True, slots=True)
class Outcome:
    """Everything slow about an event, worked out before the log is locked."""

    evidence: Evidence
    panel: Panel
    rule: Rule
    verdict: Verdict
    scorecard_digest: str
    scorecard_body: bytes
    served: dict[str, dict[str, list[str]]]
    cost: Decimal | None


def record_run(run: Run) -> None:
    lines, findings = scorecard_lines(run)
    outcome = conclude(run.evidence, run.panel, lines)
    with locked(Lock.LOG):
        if not jobs.mark_finished(run.job):
            return
        standing = run.standing
        # Decided now, because the suite may have moved on while the judges worked.
        suite = run.evidence.suite_version.suite
        if run.replay_of_id and standing == Standing.OFFICIAL and suite.has_left(run.panel):
            standing = Standing.CONTROL
        event = Event(
            run=run, standing=standing, replay_of=run.replay_of, reason=run.reason, note=run.note
        )
        record(event, outcome, findings=findings)


def conclude(
    evidence: Evidence, panel: Panel, lines: list[Line], programme: Programme | None = None
) -> Outcome:
    # Seeded by the suite, so that nobody can reword an answer in search of a kinder interval.
    suite = evidence.suite_version
    rule = Rule(suite.digest, (programme or Programme.current()).min_coverage_percent)
    verdict = reach_verdict(lines, suite.rubric.spec, panel.spec, rule)
    scorecard = encode_scorecard(lines)
    judgments = [judgment for line in lines for judgment in line["judgments"]]
    costs = [judgment.get("cost") for judgment in judgments]
    return Outcome(
        evidence=evidence,
        panel=panel,
        rule=rule,
        verdict=verdict,
        scorecard_digest=canonical.sha256(scorecard),
        scorecard_body=zstd.compress(scorecard),
        served=served_models(judgments),
        cost=None if None in costs else sum(map(Decimal, costs), Decimal(0)),
    )


def encode_scorecard(lines: list[Line]) -> bytes:
    """The bytes of `canonical.encode`, much sooner. A scorecard's numbers are all finite."""
    try:
        data = orjson.dumps(lines, option=orjson.OPT_SORT_KEYS | orjson.OPT_STRICT_INTEGER)
    except orjson.JSONEncodeError:
        return canonical.encode(lines)
    return canonical.encode(lines) if _SPELT_OTHERWISE.search(data) else data


def record(event: Event, outcome: Outcome, *, findings: dict[str, Any] | None = None) -> Event:
    """Complete `event`, which gives its standing and purpose, and put it on the record."""
    evidence, verdict = outcome.evidence, outcome.verdict
    event.id = uuid.uuid4()
    event.evidence, event.panel = evidence, outcome.panel
    event.agent, event.suite = evidence.agent, evidence.suite_version.suite
    event.status, event.composite, event.interval = (
        verdict.status,
        verdict.composite,
        verdict.interval,
    )
    event.cases, event.scored_cases = verdict.cases, verdict.scored_cases
    event.dimension_scores = list(verdict.dimensions.items())
    event.assured_composite = verdict.assured_composite
    event.assured_dimensions = verdict.assured_dimensions
    event.served, event.cost = outcome.served, outcome.cost
    with locked(Lock.LOG):
        event.leaf = log.append(
            "event", leaf_content(event, outcome.rule, outcome.scorecard_digest)
        )
        event.recorded_at = event.leaf.recorded_at
        event.save(force_insert=True)
        found = None
        if findings:
            found = Blob.holding(findings, owner_id=event.agent.operator_id)
            found.save()
        Scorecard.objects.create(event=event, body=outcome.scorecard_body, findings=found)
        event_recorded.send(Event, event=event)
    return event


def leaf_content(event: Event, rule: Rule, scorecard_digest: str) -> dict[str, Any]:
    """What an event's leaf says, from its row. Private text appears only as digests."""
    evidence = event.evidence
    version, suite_version = evidence.agent_version, evidence.suite_version
    return {
        "id": str(event.pk),
        "standing": event.standing,
        "replay_of": event.replay_of_id and str(event.replay_of_id),
        "reason": event.reason,
        "note": event.note,
        "agent": {
            "slug": event.agent.slug,
            "version": version.label,
            "model": version.model,
            "harness": version.harness.digest,
        },
        "suite": {
            "name": event.suite.name,
            "version": suite_version.number,
            "hash": suite_version.digest,
        },
        "evidence": {
            "hash": evidence.digest,
            "provenance": evidence.provenance,
            "submitted_at": canonical.timestamp(evidence.submitted_at),
        },
        "rubric": suite_version.rubric.digest,
        "panel": event.panel.digest,
        "scorecard": scorecard_digest,
        "rule": asdict(rule),
        "verdict": Verdict(
            status=event.status,
            cases=event.cases,
            scored_cases=event.scored_cases,
            composite=event.composite,
            interval=event.interval,
            dimensions=event.dimensions,
            assured_composite=event.assured_composite,
            assured_dimensions=event.assured_dimensions,
        ).document(),
    }


def judgments_by_case(run: Run) -> dict[int, list[dict[str, Any]]]:
    """The public part of each judgment, as a scorecard holds it."""
    rows = run.judgments.values(
        *_PUBLIC_FIELDS, "case_id", judge_digest=F("judge__digest"), reply_digest=F("reply__digest")
    )
    judgments = defaultdict(list)
    for row in sorted(rows, key=lambda row: row["judge_digest"]):
        public = {name: row[name] for name in _PUBLIC_FIELDS}
        public["cost"] = None if row["cost"] is None else f"{row['cost'].normalize():f}"
        public |= {"judge": row["judge_digest"], "reply": row["reply_digest"]}
        judgments[row["case_id"]].append(public)
    return judgments


def scorecard_lines(run: Run) -> tuple[list[Line], dict[str, Any]]:
    """The scorecard, and apart from it the checks' findings, which may quote private text."""
    rubric = run.evidence.suite_version.rubric.spec
    checked = rubric.checked
    judgments = judgments_by_case(run)
    transcripts = run.evidence.transcripts.select_related("case")
    if run.standing == Standing.CANARY:  # it judges a few cases only
        transcripts = transcripts.filter(case__in=list(judgments))
    lines: list[Line] = []
    findings: dict[str, dict[str, Any]] = defaultdict(dict)
    for transcript in (transcripts.with_text() if checked else transcripts).iterator(100):
        shares = {}
        results = (
            checks.apply(rubric, transcript.case.case, transcript.trajectory) if checked else {}
        )
        for name, result in results.items():
            if isinstance(result, checks.Scored):
                shares[name] = result.share
                if result.findings:
                    findings[transcript.case.key][name] = result.findings
        lines.append(
            {
                "case": transcript.case.key,
                "silent": transcript.is_silent,
                "checks": shares,
                "judgments": judgments[transcript.case_id],
            }
        )
    return sorted(lines, key=lambda line: line["case"]), findings


def served_models(judgments: list[dict[str, Any]]) -> dict[str, dict[str, list[str]]]:
    seen: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for judgment in judgments:
        for field, plural in (("served_model", "models"), ("fingerprint", "fingerprints")):
            if value := judgment.get(field):
                seen[judgment["judge"]][plural].add(value)
    # Bounded, because some servers give a new fingerprint with every reply.
    return {
        judge: {plural: sorted(values)[:10] for plural, values in kinds.items()}
        for judge, kinds in seen.items()
    }

"""A large record, built quickly: `populate(agents=1_000, events=20_000)`.

Import it once Django is set up, as inside `harness.installation()`. Agents are `agent-00000` and
up. Their events are inserted in bulk from a pool of made-up scorecards, and have no transcripts or
judgment rows. Certificates and reviews come from the product's own functions.
"""

import random
import uuid
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import batched, count

from django.db import connection
from django.utils import timezone

from certification.certificates.decisions import grant
from certification.certificates.models import Tier
from certification.certificates.reviews import review_event
from evaluations.agents.models import Agent, AgentVersion, Operator
from evaluations.events.models import Event, Reason, Run, Scorecard, Standing
from evaluations.events.recording import Outcome, conclude, leaf_content
from evaluations.evidence.cases import Case
from evaluations.evidence.models import Evidence
from evaluations.ledger import log, merkle
from evaluations.ledger.locks import Lock, locked
from evaluations.ledger.models import Blob, Leaf
from evaluations.scoring import definitions
from evaluations.scoring.models import Panel, Suite, SuiteVersion
from evaluations.scoring.specs import Dimension, JudgeSpec, RubricSpec
from evaluations.work.models import Job
from replays.drift.pairs import note_replays

RUBRIC = RubricSpec(
    0,
    10,
    (Dimension("accuracy", 2, "It is right."), Dimension("clarity", 1, "It is easy to follow.")),
)
JUDGES = 5
POOL = 40
HASH_BYTES = 32


@dataclass(frozen=True, slots=True)
class Population:
    suite: Suite
    panels: list[Panel]
    agents: list[Agent]


def populate(
    agents: int = 1_000,
    events: int = 20_000,
    *,
    cases: int = 20,
    certificates: int = 500,
    name: str = "agent",
) -> Population:
    """Each agent's events alternate: an original, then its replay under a stricter panel.

    Up to `certificates` agents are certified on their last original, and that original's replay
    opens whatever review it should. Call it again under another `name` to add another suite.
    """
    chance = random.Random(0)
    with locked(Lock.LOG):
        rubric, _ = definitions.define_rubric("quality", RUBRIC)
        questions = [Case(f"c{n:05}", f"Question {n}?", f"Answer {n}.") for n in range(cases)]
        version, _ = definitions.define_suite(f"{name}-suite", rubric, questions)
        panels = [_panel("spring"), _panel("autumn")]
        definitions.adopt_panel(version.suite, panels[0])
        each = max(events // agents, 1)
        pool = [_outcomes(version, panels, chance) for _ in range(min(events, max(POOL, each)))]
        versions = _agents(name, agents)
        last: list[list[tuple[Event, Outcome]]] = []
        for batch in batched(versions, 200):
            series = [_series(v, chance.sample(pool, (each + 1) // 2))[:each] for v in batch]
            Evidence.objects.bulk_create(e.evidence for events in series for e, _ in events[::2])
            ends = [len(events) - (len(events) % 2 == 0) for events in series]
            _record([pair for s, end in zip(series, ends, strict=True) for pair in s[:end]])
            last += [s[end - 1 :] for s, end in zip(series, ends, strict=True)]
        _analyse()
        tiers = list(Tier.objects.all())
        for (original, _), *_ in last[:certificates]:
            if Tier.earned_by(original, tiers):
                grant(original, reason="It meets the tier.")
        definitions.adopt_panel(version.suite, panels[1])
        replays = [pair for _, *replay in last for pair in replay]
        _record(replays)
        for some in batched(replays, 200):
            note_replays([event for event, _ in some])
        for *_, (event, _) in last[: certificates * 2]:
            review_event(event)
    _analyse()
    return Population(version.suite, panels, [version.agent for version in versions])


def _analyse() -> None:
    """PostgreSQL would have done so by itself while such a record grew. SQLite would not."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("ANALYZE")


def _panel(name: str) -> Panel:
    specs = {
        f"{name}-{seat}": JudgeSpec(
            f"openai/{name}-{seat}", endpoint={"api_base": "http://127.0.0.1:9/v1"}
        )
        for seat in range(JUDGES)
    }
    judges = [definitions.define_judge(judge, spec)[0] for judge, spec in specs.items()]
    return definitions.define_panel(name, judges)[0]


def _outcomes(version: SuiteVersion, panels: list[Panel], chance: random.Random) -> list[Outcome]:
    level = chance.uniform(5.5, 9.8)
    evidence = Evidence(suite_version=version, digest=chance.randbytes(32).hex())

    def judgment(judge: str, mean: float) -> dict[str, object]:
        scores = {d.name: max(0, min(10, round(chance.gauss(mean, 1)))) for d in RUBRIC.dimensions}
        return {"judge": judge, "status": "ok", "scores": scores, "cost": "0.001"}

    return [
        conclude(
            evidence,
            panel,
            [
                {
                    "case": f"c{n:05}",
                    "silent": False,
                    "checks": {},
                    "judgments": [judgment(j, level - strictness) for j in panel.spec.judges],
                }
                for n in range(version.case_count)
            ],
        )
        for panel, strictness in zip(panels, (0, 0.4), strict=True)
    ]


def _agents(name: str, number: int) -> list[AgentVersion]:
    operators = Operator.objects.bulk_create(
        Operator(name=f"Operator of {name} {n}", approved_at=timezone.now())
        for n in range(number // 10 + 1)
    )
    agents = Agent.objects.bulk_create(
        Agent(slug=f"{name}-{n:05}", name=f"{name.title()} {n}", operator=operators[n // 10])
        for n in range(number)
    )
    harness = Blob.salted({"system_prompt": "", "tools": []}, owner_id=None)
    harness.save()
    return AgentVersion.objects.bulk_create(
        AgentVersion(agent=agent, number=1, label="1", model="sample-model", harness=harness)
        for agent in agents
    )


def _series(version: AgentVersion, picks: list[list[Outcome]]) -> list[tuple[Event, Outcome]]:
    series = []
    for outcomes in picks:
        evidence = Evidence(
            agent=version.agent,
            agent_version=version,
            suite_version=outcomes[0].evidence.suite_version,
            digest=outcomes[0].evidence.digest,
            provenance=Evidence.Provenance.CAPTURED,
        )
        first, second = (replace(outcome, evidence=evidence) for outcome in outcomes)
        original = _event(first)
        replay = _event(second, replay_of=original, reason=Reason.JUDGE_UPDATE)
        series += [(original, first), (replay, second)]
    return series


def _event(outcome: Outcome, **purpose: object) -> Event:
    verdict = outcome.verdict.document()
    return Event(
        id=uuid.uuid4(),
        agent=outcome.evidence.agent,
        suite=outcome.evidence.suite_version.suite,
        evidence=outcome.evidence,
        panel=outcome.panel,
        standing=Standing.OFFICIAL,
        dimension_scores=list(verdict.pop("dimensions").items()),
        served=outcome.served,
        cost=outcome.cost,
        **verdict,
        **purpose,
    )


def _record(pairs: list[tuple[Event, Outcome]]) -> None:
    head = Leaf.objects.latest("index")
    indexes, start = count(head.index + 1), max(head.recorded_at, timezone.now())
    tops = [part[-1] for part in merkle.full_subtrees(range(head.index + 1))]
    crowned = Leaf.objects.filter(index__in=tops).order_by("index")
    peaks = [bytes(leaf.crown)[-HASH_BYTES:] for leaf in crowned]
    jobs = Job.objects.bulk_create(Job(kind="judging", state=Job.State.FINISHED) for _ in pairs)
    for n, ((event, outcome), job) in enumerate(zip(pairs, jobs, strict=True), 1):
        event.recorded_at = start + timedelta(microseconds=n)
        content = leaf_content(event, outcome.rule, outcome.scorecard_digest)
        event.leaf = _leaf(next(indexes), event.recorded_at, content, peaks)
        event.run = Run(
            job=job,
            evidence=event.evidence,
            panel=event.panel,
            standing=event.standing,
            replay_of=event.replay_of,
            reason=event.reason,
            estimated_cost=outcome.cost,
            estimated_unpriced_tokens=0,
        )
    Leaf.objects.bulk_create(event.leaf for event, _ in pairs)
    Run.objects.bulk_create(event.run for event, _ in pairs)
    Event.objects.bulk_create(event for event, _ in pairs)
    Scorecard.objects.bulk_create(Scorecard(event=e, body=o.scorecard_body) for e, o in pairs)


def _leaf(index: int, at: datetime, content: dict[str, object], peaks: list[bytes]) -> Leaf:
    """As `log.append` makes it, with the tree's peaks kept in memory."""
    leaf = Leaf(index=index, kind="event", format=log.FORMAT, recorded_at=at)
    leaf.body = log.leaf_body(leaf, content)
    leaf.crown = merkle.crown(index, merkle.leaf_hash(leaf.body), peaks)
    peaks[len(peaks) - merkle.completed_by(index) :] = [leaf.crown[-HASH_BYTES:]]
    return leaf

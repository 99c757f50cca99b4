"""Putting past scores on the record, as events that never count towards a score or a tier."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import batched

from evaluations.events.models import Event, Reason, Standing
from evaluations.events.recording import Outcome, conclude, record
from evaluations.evidence.models import Evidence
from evaluations.ledger import canonical
from evaluations.ledger.locks import Lock, locked
from evaluations.programme.models import Programme
from evaluations.scoring.scorecard import Line
from replays.drift.pairs import note_replays
from replays.imports.models import Import
from replays.imports.reading import PastScores, ScoreFile
from replays.imports.setting import Setting, agent_versions, prepare_setting

# Agents in one transaction. Between two, other writers get their turn.
_BATCH = 100
# A judge may have failed on a few cases of the same evidence.
_LEAST_SHARED = 0.8

type _Batch = tuple[PastScores, ...]
# Wraps the loop over the batches, to show progress.
type Track = Callable[[list[_Batch]], Iterable[_Batch]]


@dataclass(slots=True)
class Summary:
    suite: str
    panel: str
    panel_hash: str
    scores: int
    agents: int
    events: int = 0
    replays: int = 0
    inconclusive: int = 0
    already_imported: int = 0

    def __str__(self) -> str:
        return (
            f"Read {self.scores:,} scores of {self.agents:,} agents on {self.suite} under panel "
            f"{self.panel}. New events: {self.events:,}, of which linked as replays: "
            f"{self.replays:,}, and with too few cases scored to be conclusive: "
            f"{self.inconclusive:,}. Already on the record: {self.already_imported:,}."
        )


@dataclass(frozen=True, slots=True)
class _Entry:
    scores: PastScores
    fingerprint: str
    earlier: Event | None
    outcome: Outcome


def import_scores(file: ScoreFile, *, suite: str, panel: str, track: Track = iter) -> Summary:
    """A refusal stores nothing. An import that is cut short carries on when it is run again."""
    setting = prepare_setting(file, suite, panel)
    count = sum(
        len(given)
        for agent in file.agents.values()
        for judged in agent.scores.values()
        for given in judged.values()
    )
    summary = Summary(
        setting.version.suite.name,
        setting.panel.name,
        setting.panel.digest,
        count,
        len(file.agents),
    )
    for batch in track(list(batched(file.agents.values(), _BATCH))):
        events = _record(_entries(batch, setting))
        summary.events += len(events)
        summary.replays += sum(bool(event.replay_of_id) for event in events)
        summary.inconclusive += sum(event.status != "conclusive" for event in events)
        summary.already_imported += len(batch) - len(events)
    return summary


def _entries(batch: Sequence[PastScores], setting: Setting) -> list[_Entry]:
    """The slow part, which holds no lock."""
    earlier: dict[str, list[Import]] = defaultdict(list)
    imports = Import.objects.filter(
        event__agent__slug__in=[scores.slug for scores in batch],
        event__evidence__suite_version=setting.version,
    ).select_related(
        "event__agent",
        "event__panel",
        "event__replay_of",
        "event__evidence__agent",
        "event__evidence__agent_version__harness",
    )
    for known in imports.order_by("-event__leaf_id"):
        earlier[known.event.agent.slug].append(known)

    entries, programme = [], Programme.current()
    for scores in batch:
        slug = scores.slug
        identity = [slug, *setting.identity, scores.answers, scores.scores]
        fingerprint = canonical.sha256(json.dumps(identity, sort_keys=True).encode())
        if any(known.fingerprint == fingerprint for known in earlier[slug]):
            continue
        same = _same_evidence(scores, earlier[slug], setting)
        evidence = same.evidence if same else Evidence(digest=fingerprint, provenance="imported")
        evidence.suite_version = setting.version
        outcome = conclude(evidence, setting.panel, _lines(scores, setting), programme)
        entries.append(_Entry(scores, fingerprint, same, outcome))
    return entries


def _same_evidence(
    scores: PastScores, newest_first: list[Import], setting: Setting
) -> Event | None:
    """With no digests, the agent's last answers are taken to be the same, once for each panel."""
    judged = {i.event.evidence_id for i in newest_first if i.event.panel == setting.panel}
    for known in newest_first:
        shared = scores.answers.keys() & known.answers.keys()
        if len(shared) < _LEAST_SHARED * max(len(scores.answers), len(known.answers)):
            continue
        digests = [(scores.answers[case], known.answers[case]) for case in shared]
        if given := [new == old for new, old in digests if new and old]:
            if all(given):
                return known.event
        else:
            return None if known.event.evidence_id in judged else known.event
    return None


def _lines(scores: PastScores, setting: Setting) -> list[Line]:
    names = setting.dimensions
    return [
        {
            "case": case,
            "silent": False,
            "checks": {},
            "judgments": [
                {
                    "judge": setting.judges[judge],
                    "status": "ok" if len(given) == len(names) else "invalid",
                    "scores": {names[name]: score for name, score in given.items()},
                }
                for judge, given in sorted(scores.scores.get(case, {}).items())
            ],
        }
        for case in setting.cases
    ]


@locked(Lock.LOG)
def _record(entries: list[_Entry]) -> list[Event]:
    # Another import of the same file may have got there since.
    done = Import.objects.in_bulk([e.fingerprint for e in entries], field_name="fingerprint")
    entries = [entry for entry in entries if entry.fingerprint not in done]
    originals = [entry for entry in entries if entry.earlier is None]
    versions = agent_versions([entry.scores for entry in originals])
    for entry in originals:
        evidence = entry.outcome.evidence
        evidence.agent_version = versions[entry.scores.slug]
        evidence.agent = evidence.agent_version.agent
    Evidence.objects.bulk_create(entry.outcome.evidence for entry in originals)
    events = [record(_event(entry), entry.outcome) for entry in entries]
    Import.objects.bulk_create(
        Import(
            event=event,
            judged_at=entry.scores.judged_at,
            answers=entry.scores.answers,
            fingerprint=entry.fingerprint,
        )
        for event, entry in zip(events, entries, strict=True)
    )
    note_replays([event for event in events if event.replay_of_id])
    return events


def _event(entry: _Entry) -> Event:
    claimed = entry.scores.judged_at
    return Event(
        standing=Standing.IMPORTED,
        replay_of=entry.earlier and entry.earlier.original,
        reason=Reason.JUDGE_UPDATE if entry.earlier else "",
        # In the note, so that the log commits to the claim as well.
        note=f"Said to have been judged on {claimed.date()}." if claimed else "",
    )

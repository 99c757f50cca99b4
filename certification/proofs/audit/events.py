"""An event's row, scorecard, run and judgments, against its leaf."""

from collections.abc import Iterator
from compression import zstd
from decimal import Decimal
from typing import Any

from certification.proofs.checking import check_verdict
from certification.proofs.notes import Invalid
from evaluations.events import recording
from evaluations.events.models import Event, Run, Scorecard
from evaluations.ledger import canonical
from evaluations.scoring.scorecard import Line, Rule


def check_event(event: Event, content: Any) -> Iterator[str]:
    rebuilt = recording.leaf_content(event, Rule(**content["rule"]), content["scorecard"])
    yield from differences(rebuilt, content)
    evidence = event.evidence
    owners = (evidence.agent_id, evidence.agent_version.agent_id, evidence.suite_version.suite_id)
    if owners != (event.agent_id, event.agent_id, event.suite_id):
        yield "has evidence of another agent or suite."

    # Not through `event`, where a whole batch of them would stay in memory.
    stored = Scorecard.objects.filter(event=event).values_list("body", flat=True).first()
    if stored is None:
        yield "has lost its scorecard."
        return
    scorecard = zstd.decompress(stored)
    if canonical.sha256(scorecard) != content["scorecard"]:
        yield "has a scorecard that is not the one in the log."
        return
    lines = canonical.decode(scorecard)
    try:
        check_verdict(content, lines, evidence.suite_version.rubric.spec, event.panel.spec)
    except Invalid as problem:
        yield f"has a verdict that does not follow. {problem}"
    yield from _check_totals(event, lines)
    if event.run:
        yield from _check_run(event, event.run, lines)
    elif event.standing != "imported":
        yield "has lost its run."


def differences(rebuilt: dict[str, Any], logged: dict[str, Any]) -> Iterator[str]:
    if rebuilt == logged:
        return
    if paths := list(_differing(canonical.decode(canonical.encode(rebuilt)), logged)):
        yield f"differs from the log in {', '.join(paths)}."


def _differing(ours: dict[str, Any], theirs: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for name in sorted(ours.keys() | theirs.keys()):
        left, right = ours.get(name, ...), theirs.get(name, ...)
        if isinstance(left, dict) and isinstance(right, dict):
            yield from _differing(left, right, f"{prefix}{name}.")
        elif left != right:
            yield prefix + name


def _check_totals(event: Event, lines: list[Line]) -> Iterator[str]:
    """The columns that the leaf commits to through the scorecard alone."""
    judgments = [judgment for line in lines for judgment in line["judgments"]]
    if event.served != recording.served_models(judgments):
        yield "differs from its scorecard in the models served."
    costs = [judgment.get("cost") for judgment in judgments]
    if event.cost != (None if None in costs else sum(map(Decimal, costs))):
        yield "differs from its scorecard in cost."


def _check_run(event: Event, run: Run, lines: list[Line]) -> Iterator[str]:
    columns = ("evidence_id", "panel_id", "replay_of_id", "reason", "note")
    if changed := [name for name in columns if getattr(run, name) != getattr(event, name)]:
        yield f"differs from run {run.pk} in {', '.join(changed)}."
    transcripts = event.evidence.transcripts.values_list("case__key", "case_id", "is_silent")
    cases = {key: (case_id, is_silent) for key, case_id, is_silent in transcripts}
    rows = recording.judgments_by_case(run)
    for line in lines:
        case_id, is_silent = cases.get(line["case"], (None, None))
        if is_silent != line["silent"]:
            yield f"has a transcript of case {line['case']!r} that is missing or changed."
        stored = {row["judge"]: row for row in rows.pop(case_id or 0, [])}
        logged = {judgment["judge"]: judgment for judgment in line["judgments"]}
        for judge in sorted(stored.keys() | logged.keys()):
            which = f"judgment of case {line['case']!r} by judge {judge[:12]}"
            if judge not in stored:
                yield f"has lost the {which}."
            elif judge not in logged:
                yield f"has gained a {which}."
            else:
                for difference in differences(stored[judge], logged[judge]):
                    yield f"has a {which} that {difference}"
    if rows:
        yield "has gained judgments of cases that are not on its scorecard."

"""The causes of one failed run, best first."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evaluations.evidence.trajectory import Harness, Recording
from evaluations.scoring.layers import DEFAULT_RULES, Rules
from evaluations.scoring.layers.drift import Shapes
from replays.diagnosis.causes import actions, answers, omissions, surroundings, symptoms
from replays.diagnosis.causes.cause import Cause, Component, Fix, FixKind
from replays.diagnosis.causes.departures import Missing, Needless, WrongValues
from replays.diagnosis.causes.inquiry import MAX_DEPARTURES, Inquiry
from replays.diagnosis.causes.leads import BLAME, Lead
from replays.diagnosis.causes.origins import Trail

MAX_CAUSES = 5
# What goes wrong later in a run is often the result of what went wrong first.
_LATER = 0.8


def diagnose(
    recording: Recording,
    rules: Rules = DEFAULT_RULES,
    passing: Sequence[Recording] = (),
    earlier_harness: Harness | None = None,
    shapes: Shapes | None = None,
) -> list[Cause]:
    """At least one cause, with no model.

    `passing` are runs of the same case that succeeded. `shapes` are what the tools took and gave
    in sound runs of any case.
    """
    if not recording.trajectory.steps:
        fix = Fix(
            FixKind.SETTINGS, "Check that the agent started, and that its steps are recorded."
        )
        return [
            Cause("empty_run", "planning", Component.HARNESS, "The run is empty.", fix, (0,), 0)
        ]
    inquiry = Inquiry(recording, rules, passing, shapes)
    untold = _untold(inquiry)
    leads = [
        *_earliest_first([*_trails(inquiry), *(list(answers.untold(inquiry, o)) for o in untold)]),
        *symptoms.from_findings(inquiry),
        *symptoms.from_errors(inquiry),
        *symptoms.from_the_ending(inquiry, is_all_told=not untold),
        *symptoms.from_equal_runs(inquiry),
        *surroundings.faulty_results(inquiry),
        *surroundings.changed_results(inquiry),
        *surroundings.changed_prompt(inquiry),
        *surroundings.fork(inquiry),
    ]
    if not leads:
        summary = "The checks found no fault. This is the agent's last step."
        leads = [Lead("unexplained", inquiry.text.quote(inquiry.last_act), 0.1, summary)]
    if earlier := earlier_harness or (passing[0].harness if passing else None):
        leads += surroundings.changed_tools(inquiry, earlier)
        if summary := surroundings.changed_settings(inquiry, earlier):
            best = max(leads, key=lambda lead: lead.weight)
            leads.append(Lead("settings_changed", best.quote, min(best.weight, 0.45), summary))
    return [_cause(lead) for lead in _merged(leads)[:MAX_CAUSES]]


def _trails(inquiry: Inquiry) -> Iterator[list[Lead]]:
    for departure in inquiry.departures:
        match departure:
            case WrongValues():
                yield list(Trail(inquiry, departure).leads())
            case Needless(call=call):
                yield list(actions.needless(inquiry, call))
            case Missing():
                yield list(omissions.Omission(inquiry, departure).leads())


def _untold(inquiry: Inquiry) -> list[str]:
    if not any(finding.code == "missing_output" for finding in inquiry.findings):
        return []
    said = " ".join(step.text for _, step in inquiry.run.replies).casefold().replace(",", "")
    outputs = inquiry.recording.expected_outputs[:MAX_DEPARTURES]
    return [output for output in outputs if output.casefold().replace(",", "") not in said]


def _earliest_first(trails: list[list[Lead]]) -> Iterator[Lead]:
    """Each trail explains one fault. Those that start after a well-founded one rank below it."""
    bests = [max(trail, key=lambda lead: lead.weight) for trail in trails]
    founded = (best for best in bests if best.weight >= 0.6)
    first = min(founded, key=lambda lead: (lead.step, -lead.weight), default=None)
    for trail, best in zip(trails, bests, strict=True):
        share = 1.0
        if first and best.step > first.step:
            share = min(_LATER, 0.9 * first.weight / best.weight)
        yield from (replace(lead, weight=lead.weight * share) for lead in trail)


def _merged(leads: list[Lead]) -> list[Lead]:
    """The strongest lead for each message and component."""
    best: dict[object, Lead] = {}
    for lead in sorted(leads, key=lambda lead: (-round(lead.weight, 2), lead.step)):
        component = BLAME.get(lead.code, BLAME["finding"]).component
        best.setdefault((lead.quote.message, component), lead)
    return list(best.values())


def _cause(lead: Lead) -> Cause:
    blame = BLAME.get(lead.code, BLAME["finding"])
    evidence = tuple(quote for quote in dict.fromkeys([lead.quote, *lead.support]) if quote.text)
    words = {"tool": lead.tool or "a tool", "field": lead.field or "each value"}
    return Cause(
        lead.code,
        lead.layer or blame.layer,
        blame.component,
        lead.summary,
        Fix(blame.kind, blame.fix.format(summary=lead.summary, **words)),
        tuple(dict.fromkeys(quote.step for quote in (lead.quote, *lead.support))),
        lead.quote.message,
        evidence,
        round(lead.weight, 2),
        lead.tool,
        lead.field,
    )

"""Causes from what the checks found, from errors that were never put right, and in the grader."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from evaluations.scoring.layers import Finding
from evaluations.scoring.layers.run import Call, is_hand_off
from replays.diagnosis.causes.departures import (
    Missing,
    WrongValues,
    changes_made,
    departures,
    values_in,
)
from replays.diagnosis.causes.inquiry import Inquiry
from replays.diagnosis.causes.leads import Lead
from replays.diagnosis.causes.origins import Trail
from replays.diagnosis.causes.transcript import spellings

# Faults that are followed up from the expectations themselves.
_FOLLOWED_UP = {"missing_call", "missing_output"}
_WEIGHTS = {
    "result_drift": 0.84,
    "argument_drift": 0.6,
    # A malformed call comes before the retries and guesses that it sets off.
    **dict.fromkeys(
        ["renamed_field", "missing_field", "wrong_type", "invalid_value", "invalid_json"], 0.7
    ),
    "forbidden_tool": 0.8,
    "contradicts_result": 0.6,
    "loop": 0.6,
    "wrong_sum": 0.6,
    "early_stop": 0.3,
    "unconfirmed_change": 0.4,
}
_PER_FAULT = 2


def from_findings(inquiry: Inquiry) -> Iterator[Lead]:
    calls = {call.place: call for call in inquiry.run.calls}
    put_right = {call.name: call.place for call in inquiry.run.calls if not call.step.is_error}
    seen: Counter[str] = Counter()
    for finding in inquiry.findings:
        seen[finding.code] += 1
        if seen[finding.code] > _PER_FAULT or (
            finding.code in _FOLLOWED_UP and finding.step is None
        ):
            continue
        place = inquiry.last_act if finding.step is None else finding.step
        call, weight = calls.get(place), _WEIGHTS.get(finding.code, 0.48)
        if call and call.step.is_error and put_right.get(call.name, -1) > place:
            weight /= 2
        if call and finding.code == "loop":
            place = [c.place for c in inquiry.run.calls if c.key == call.key][1]
        yield _lead(inquiry, finding, place, weight)
        if call and finding.code == "invented_value" and not inquiry.departures:
            yield from _followed_back(inquiry, call, finding.message, weight + 0.4)


def from_errors(inquiry: Inquiry) -> Iterator[Lead]:
    """The first error from a tool that never afterwards succeeded."""
    calls = inquiry.run.calls
    put_right = {call.name: call.place for call in calls if not call.step.is_error}
    for call in calls:
        if call.step.is_error and put_right.get(call.name, -1) < call.place:
            error = inquiry.text.quote(call.place, of_result=True)
            summary = f"{call.name} failed with {error.text}"
            quote = inquiry.text.quote(call.place)
            yield Lead("failed_call", quote, 0.4, summary, (error,), call.name)
            if not inquiry.departures:
                yield from _followed_back(inquiry, call, call.step.result or "", 0.8)
            return


def from_the_ending(inquiry: Inquiry, *, is_all_told: bool) -> Iterator[Lead]:
    """The run made the changes that were expected, and is marked as failed all the same."""
    is_as_expected = inquiry.expected is not None and not inquiry.departures and is_all_told
    if inquiry.recording.outcome is None or not is_as_expected:
        return
    quote = inquiry.text.quote(inquiry.last_act)
    hand_offs = [call["name"] for call in inquiry.expected or () if is_hand_off(call["name"])]
    if any(finding.code == "early_stop" for finding in inquiry.findings) or inquiry.ends_on_a_yes:
        yield Lead("cut_short", quote, 0.55, "The run stops before the agent has finished.")
    elif hand_offs and not any(is_hand_off(call.name) for call in inquiry.run.calls):
        summary = "The agent was expected to hand the work on, and never did."
        yield Lead("dropped_request", quote, 0.55, summary, tool=hand_offs[0])
    else:
        summary = "The run made every expected change and no other, and is marked as failed."
        # With nothing to do or to say, meeting the expectations shows little.
        weight = 0.3 if inquiry.findings else 0.55
        if inquiry.changes or inquiry.recording.expected_outputs:
            weight = 0.82
        yield Lead("wrong_verdict", quote, weight, summary)


def from_equal_runs(inquiry: Inquiry) -> Iterator[Lead]:
    """A change is held against this run, and a run that made the very same changes passed."""
    calls = [each.call for each in inquiry.departures if not isinstance(each, Missing)]
    if not calls or any(isinstance(each, Missing) for each in inquiry.departures):
        return
    for recording in inquiry.passing:
        if not any(departures(inquiry.run, changes_made(inquiry.run, recording.trajectory.steps))):
            quote, summary = (
                inquiry.text.quote(calls[0].place),
                "A run with the same changes passed.",
            )
            yield Lead("wrong_expectation", quote, 0.96, summary, tool=calls[0].name)
            return


def _lead(inquiry: Inquiry, finding: Finding, place: int, weight: float) -> Lead:
    is_drift = finding.code == "result_drift"
    names = spellings(finding.field.rpartition(".")[2])
    return Lead(
        finding.code,
        inquiry.text.quote(place, names, of_result=is_drift),
        weight,
        finding.message,
        tool=finding.tool,
        field=finding.field,
        layer=finding.layer,
    )


def _followed_back(inquiry: Inquiry, call: Call, complaint: str, share: float) -> Iterator[Lead]:
    """Nothing says what was right, but a complaint names the value that was wrong."""
    values = values_in(call.fields)
    named = [(f, v) for f, v in list(values)[:100] if spellings(v) and str(v) in complaint]
    for field, value in named[:2]:
        for lead in Trail(inquiry, WrongValues(call, field, [value], [])).leads():
            yield replace(lead, weight=lead.weight * share)

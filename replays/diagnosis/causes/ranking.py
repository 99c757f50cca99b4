"""The causes of one failed run, best first."""

from collections.abc import Sequence

from evaluations.evidence.trajectory import Harness, Recording
from evaluations.scoring.layers import DEFAULT_RULES, Rules, score_recording
from evaluations.scoring.layers.drift import Shapes
from replays.diagnosis.causes.cause import Cause, Component, Fix, FixKind, Quote

MAX_CAUSES = 5


def diagnose(
    recording: Recording,
    rules: Rules = DEFAULT_RULES,
    passing: Sequence[Recording] = (),
    earlier_harness: Harness | None = None,
) -> list[Cause]:
    """`passing` are runs of the same case that succeeded."""
    steps = recording.trajectory.steps
    causes = []
    for finding in score_recording(recording, rules, Shapes.seen_in(passing)).findings:
        if not steps:
            break
        place = len(steps) - 1 if finding.step is None else finding.step
        step = steps[place]
        causes.append(
            Cause(
                finding.code,
                finding.layer,
                Component.MODEL,
                finding.message,
                Fix(FixKind.PROMPT, f"Avoid this fault: {finding.message}"),
                (place,),
                place if step.message is None else step.message,
                (Quote(place, (step.text or step.name)[:200], step.message),),
                tool=finding.tool,
                field=finding.field,
            )
        )
    return sorted(causes, key=lambda cause: cause.step)[:MAX_CAUSES]

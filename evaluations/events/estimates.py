"""What judging will take: the likely cost to show, and the greatest cost to reserve."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from evaluations.errors import Refused, listed
from evaluations.evidence.models import Transcript
from evaluations.scoring.models import Judge, Panel
from evaluations.scoring.specs import RubricSpec
from evaluations.work.calls import Usage
lazy from evaluations.scoring import prompts, providers

_BYTES_PER_TOKEN = 4
_USUAL_REPLY_TOKENS = 400
# Chat formatting and the reply's schema, which providers count as input.
OVERHEAD_TOKENS = 500
_ASKS = 2


@dataclass(slots=True)
class Estimate:
    likely: Usage = field(default_factory=Usage)
    # For each judge, its cases with the most that each can cost.
    calls: dict[Judge, list[tuple[str, Usage]]] = field(default_factory=dict)

    @property
    def most(self) -> Usage:
        return sum((most for calls in self.calls.values() for _, most in calls), Usage())

    @property
    def call_count(self) -> int:
        return sum(map(len, self.calls.values()))


def estimate(transcripts: Sequence[Transcript], rubric: RubricSpec, panel: Panel) -> Estimate:
    """Also refuses what the panel cannot judge, or cannot read whole."""
    result = Estimate()
    if not rubric.judged:
        return result
    if not panel.seated:
        raise Refused(f"Panel {panel.name} has no judges, and the rubric needs some.")
    if panel.is_imported:
        raise Refused(f"Panel {panel.name} is known only from imported scores. Name another.")
    spoken = [transcript for transcript in transcripts if not transcript.is_silent]
    # Sizes only: the texts would be a second copy of all the evidence.
    sizes = {transcript.case.key: len(_exhibit(transcript).encode()) for transcript in spoken}
    for judge in panel.seated:
        preamble = prompts.instructions(judge.spec, rubric)
        preamble_size = len(preamble.encode())
        if limit := judge.profile.context_tokens:
            doubtful = [t for t in spoken if preamble_size + sizes[t.case.key] > limit]
            _check_fit(judge.name, limit, preamble, doubtful)
        longest_reply = judge.spec.sampling.get("max_tokens", 0)
        calls = result.calls[judge] = []
        for case, exhibit_size in sizes.items():
            size = preamble_size + exhibit_size
            result.likely += usage_of(judge, size // _BYTES_PER_TOKEN, _USUAL_REPLY_TOKENS)
            # No token is shorter than a byte.
            calls.append((case, usage_of(judge, size + OVERHEAD_TOKENS, longest_reply) * _ASKS))
    return result


def usage_of(judge: Judge, input_tokens: int, output_tokens: int) -> Usage:
    if prices := judge.profile.prices:
        return Usage(cost=prices.cost(input_tokens, output_tokens))
    return Usage(unpriced_tokens=input_tokens + output_tokens)


def _exhibit(transcript: Transcript) -> str:
    return prompts.exhibit(transcript.case.case, transcript.trajectory)


def _check_fit(judge: str, limit: int, preamble: str, transcripts: list[Transcript]) -> None:
    too_long = [
        transcript.case.key
        for transcript in transcripts
        if providers.count_tokens(preamble + _exhibit(transcript)) > limit
    ]
    if too_long:
        raise Refused(
            f"Judge {judge} reads at most {limit:,} tokens, and evidence is never cut to "
            f"fit. These cases are longer: {listed(too_long)}."
        )

"""Scores in a terminal. Both take the JSON that the serializers give."""

from typing import Any

from evaluations.scoring.arithmetic import shown


def describe_result(result: Any) -> str:
    subject = f"{result['agent']} on {result['suite']} v{result['suite_version']}"
    coverage = f"{result['scored_cases']} of {result['cases']} cases scored"
    if result["composite"] is None:
        return f"{subject}: no score, {coverage}"
    low, high = map(shown, result["interval"])
    width = max(map(len, result["dimensions"]))
    return "\n".join(
        [
            f"{subject}: {shown(result['composite'])}",
            f"95% interval {low} to {high}, {coverage}, {result['provenance']} evidence",
            *(f"  {name:{width}}  {shown(s):>6}" for name, s in result["dimensions"].items()),
        ]
    )


def describe_lineage(lineage: Any) -> str:
    kind = f"replay of {lineage['replay_of']}" if lineage["replay_of"] else "original"
    return (
        f"Event {lineage['event']} ({kind})\n"
        f"Recorded {lineage['recorded_at']} by panel {lineage['panel']} ({lineage['panel_hash']})"
    )

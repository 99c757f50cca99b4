"""An account of drift in plain words, the same on pages, in the API and in a terminal."""

from certification.site.filters import score, signed
from replays.drift.accounts import Account, Change, Estimate
from replays.drift.curve import MIN_AGENTS
from replays.drift.intervals import Interval

_VERDICTS = {
    "regressed": "The agent got worse.",
    "improved": "The agent got better.",
    "cannot_tell": "We cannot tell whether the agent changed.",
}


def sentences(account: Account) -> list[str]:
    parts = [
        account.change and describe_change(account.change),
        describe_replay(account),
        account.forecast and describe_forecast(account.forecast),
    ]
    return [part for part in parts if part]


def describe_forecast(estimate: Estimate) -> str:
    opening = f"The suite now uses panel {estimate.to_panel}, which has not judged this yet."
    if (expected := estimate.expected) is None:
        return f"{opening} {_too_little(estimate)}"
    return (
        f"{opening} From {estimate.agents} other agents' replays, it would likely give "
        f"{score(expected.value)} (95% prediction interval {score(expected.low)} to "
        f"{score(expected.high)})."
    )


def describe_replay(account: Account) -> str:
    if (estimate := account.replay) is None:
        return ""
    opening = (
        f"The judges account for all of this replay's change of {signed(account.event.delta)}."
    )
    if (drift := estimate.drift) is None:
        return f"{opening} {_too_little(estimate)}"
    return (
        f"{opening} It has two parts. From {estimate.agents} other agents' replays, they move a "
        f"score at this level by {signed(drift.value)} (95% prediction interval {_span(drift)}). "
        f"The other {signed(account.remainder)} is how they take to these particular answers."
    )


def describe_change(change: Change) -> str:
    moved = f"The score moved by {signed(change.total)} since its previous evidence"
    if (split := change.split) is None:
        return (
            f"{_VERDICTS['cannot_tell']} {moved}, but the judges changed too, and there is too "
            "little data to tell the two apart. A control replay of the old evidence would."
        )
    verdict, agent = _VERDICTS[split.verdict], split.agent_effect
    if change.control == change.before:
        return f"{verdict} {moved}, under the same judges (95% interval {_span(agent)})."
    about = "" if split.is_exact else "about "
    basis = (
        "A control replay of the old evidence measured the judges' part."
        if split.is_exact
        else "The judges' part is estimated from other agents' replays."
    )
    return (
        f"{verdict} {moved}: {about}{signed(split.judge_effect)} from the change of judges, and "
        f"{about}{signed(agent.value)} from the agent (95% interval {_span(agent)}). {basis}"
    )


def _too_little(estimate: Estimate) -> str:
    return (
        f"There is too little data to estimate drift: it takes {MIN_AGENTS} other agents' "
        f"replays, and there {'is' if estimate.agents == 1 else 'are'} {estimate.agents}."
    )


def _span(interval: Interval) -> str:
    return f"{signed(interval.low)} to {signed(interval.high)}"

"""One call to a judge, on a case of our own, to see whether a run could depend on it."""

import asyncio

from evaluations.errors import Refused
from evaluations.ledger.locks import Lock, locked
from evaluations.programme.budgets import record_spend
from evaluations.scoring import client
from evaluations.scoring.models import Judge
from evaluations.scoring.replies import Status
from evaluations.scoring.specs import Dimension, RubricSpec
from evaluations.work.calls import Context, Paused, Usage
from evaluations.work.http import open_http

# Somebody is waiting in a browser.
LONGEST_WAIT_SECONDS = 45
RUBRIC = RubricSpec(0, 10, (Dimension("quality", 1, "The answer is right."),))


def try_judge(judge: Judge) -> str:
    """What the judge said. Refused, with the cause, if it gave no verdict. The programme pays."""
    if judge.spec.is_built_in:
        return f"{judge.name} is built in, so there is nobody to call."
    profile = judge.profile
    timeout = min(profile.timeout, LONGEST_WAIT_SECONDS)
    try:
        access = client.Access(profile.api_key_env, timeout, profile.prices)
        seated = client.ModelJudge(judge.name, judge.spec, RUBRIC, access)
    except Paused as problem:
        raise Refused(str(problem)) from problem
    answer, usage = asyncio.run(_ask(seated))
    with locked(Lock.WORK):
        record_spend(None, usage)
    reply = answer.reply
    if reply.fault:
        raise Refused(seated.complaint(reply, reply.fault))
    if reply.status != Status.OK:
        raise Refused(f"Judge {judge.name} gave no verdict ({reply.status}): {reply.detail}")
    cost = "an unknown cost" if answer.cost is None else f"${answer.cost:.4f}"
    return (
        f"Judge {judge.name} gave a right answer {reply.scores['quality']:g} out of 10, in "
        f"{answer.latency_ms:,} ms and at {cost}. Model served: {answer.served_model or 'unknown'}."
    )


async def _ask(judge: client.ModelJudge) -> tuple[client.Answer, Usage]:
    async with await open_http() as http:
        context = Context(http)
        answer, _ = await judge.ask(client.TRIAL, context)
    return answer, context.usage

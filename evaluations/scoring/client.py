"""Getting one judgment from one judge: retries, the second ask, and when to pause."""

import os
import random
import time
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

from evaluations.evidence.cases import Case
from evaluations.evidence.files import as_text
from evaluations.evidence.trajectory import Kind, Step, Trajectory
from evaluations.scoring.catalogue import Prices
from evaluations.scoring.replies import Fault, Reply, Status, read_reply
from evaluations.scoring.specs import JudgeSpec, RubricSpec, endpoint_variable
from evaluations.work.calls import Cause, Context, Paused, Usage
lazy from evaluations.evidence.readers.values import mapping
lazy from evaluations.scoring import arithmetic, checks, prompts, providers

FIRST_BACKOFF_SECONDS = 0.25
LONGEST_BACKOFF_SECONDS = 30
LONGEST_RETRY_AFTER_SECONDS = 120
TRIES = {Fault.SERVER: 6, Fault.RATE_LIMIT: 12}

_ADVICE = {
    Fault.KEY: "Check the key in {key}.",
    Fault.MODEL: "Check its model and api_base.",
    Fault.REQUEST: "Check its sampling settings and reply_format.",
}


@dataclass(frozen=True)
class Exhibit:
    """One case as judges see it. A panel shares one, so that it is laid out once."""

    case: Case
    trajectory: Trajectory

    @cached_property
    def text(self) -> str:
        return prompts.exhibit(self.case, self.trajectory)


TRIAL = Exhibit(
    Case("trial", "What is the capital of France?", "Paris"),
    Trajectory((Step(Kind.ASSISTANT, "Paris."),)),
)


@dataclass(frozen=True, slots=True)
class Access:
    """How to reach a judge and what it costs. None of this is part of the instrument."""

    key_variable: str = ""
    timeout: float = 180
    prices: Prices | None = None


@dataclass(slots=True)
class Answer:
    """The last reply, with the tokens and cost of every ask that led to it. None is unknown."""

    reply: Reply
    parameters: dict[str, Any] = field(default_factory=dict)
    served_model: str = ""
    fingerprint: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: Decimal | None = None
    latency_ms: int = 0
    attempts: int = 1


class BuiltInJudge:
    """A check seated as a judge. It gives its one number to every judged dimension."""

    def __init__(self, judge: JudgeSpec, rubric: RubricSpec) -> None:
        self._check, self._rubric = checks.CHECKS[judge.model_name], rubric
        self._model = judge.model

    async def judge(self, exhibit: Exhibit, context: Context) -> Answer:
        result, rubric = self._check(exhibit.case, exhibit.trajectory), self._rubric
        if isinstance(result, checks.NotApplicable):
            reply = Reply(Status.REFUSED, result.reason)
        else:
            low, high = arithmetic.exact(rubric.low), arithmetic.exact(rubric.high)
            score = float(low + arithmetic.exact(result.share) * (high - low))
            reasoning = " ".join([f"{self._model} gives {result.share:.0%}.", *result.findings])
            scores = {dimension.name: score for dimension in rubric.judged}
            reply = Reply(Status.OK, text=reasoning, scores=scores, reasoning=reasoning)
        return Answer(reply, served_model=self._model, cost=Decimal(0))


class ModelJudge:
    def __init__(
        self, name: str, judge: JudgeSpec, rubric: RubricSpec, access: Access, task: str = ""
    ) -> None:
        """A `task` takes the place of the rubric's instructions."""
        self._name, self._judge, self._rubric, self._access = name, judge, rubric, access
        self._instructions = task or prompts.instructions(judge, rubric)
        if variable := endpoint_variable(judge):
            # Obeying it would change the instrument, and ignoring it would misdirect its key.
            raise Paused(
                Cause.SETUP,
                f"Judge {name} is defined at its provider's own endpoint, and {variable} names "
                "another. Unset that, or define the judge again with it as its api_base.",
            )
        key = os.environ.get(access.key_variable, "").strip() or None
        if access.key_variable and not (key and key.isascii() and key.isprintable()):
            raise Paused(
                Cause.SETUP,
                f"Judge {name} needs its key in the environment variable {access.key_variable}, "
                "which is not set, or does not hold a key.",
            )
        try:
            reply_format = prompts.response_format(judge, rubric)
            self._line = providers.Line(judge, reply_format, key, access.timeout)
        except providers.Misconfigured as error:
            raise Paused(Cause.SETUP, f"Judge {name} cannot be called: {error}") from error

    async def judge(self, exhibit: Exhibit, context: Context) -> Answer:
        first = await self.insist(exhibit.text, context)
        if first.reply.status not in (Status.INVALID, Status.TRUNCATED):
            return first
        return _following(first, await self.insist(exhibit.text, context))

    async def insist(self, text: str, context: Context) -> Answer:
        """Ask until the judge answers. Pause, unless the fault proves to be this case's alone."""
        answer, retry_after = await self._send(text, context)
        faults: list[Fault] = []
        while fault := answer.reply.fault:
            faults.append(fault)
            tries = faults.count(fault)
            if tries < TRIES.get(fault, 1) and retry_after <= LONGEST_RETRY_AFTER_SECONDS:
                await context.wait(max(retry_after, _backoff(tries)))
            elif not await self._answers_other_cases(fault, context):
                raise self._pause(answer.reply, fault)
            elif tries > TRIES.get(fault, 1):
                break  # it failed once more, between two signs that the judge is up
            latest, retry_after = await self._send(text, context)
            answer = _following(answer, latest)
        return answer

    async def _answers_other_cases(self, fault: Fault, context: Context) -> bool:
        if fault not in (Fault.SERVER, Fault.REQUEST):
            return False
        await context.wait(0)
        trial, _ = await self.ask(TRIAL, context)
        return trial.reply.fault not in (fault, Fault.SERVER, Fault.RATE_LIMIT)

    async def ask(self, exhibit: Exhibit, context: Context) -> tuple[Answer, float]:
        """One call. Also gives the seconds that the provider wants us to wait."""
        return await self._send(exhibit.text, context)

    async def _send(self, text: str, context: Context) -> tuple[Answer, float]:
        messages = [
            {"role": "system", "content": self._instructions},
            {"role": "user", "content": text},
        ]
        started = time.monotonic()
        response = await self._line.send(context.http, messages)
        latency_ms = round((time.monotonic() - started) * 1000)
        body = mapping(response.body)
        answer = Answer(
            read_reply(response, self._rubric, text),
            parameters=self._line.parameters,
            served_model=printable(body.get("model"), 200),
            fingerprint=printable(body.get("system_fingerprint"), 200),
            latency_ms=latency_ms,
        )
        # A provider may bill a call that we gave up waiting for.
        if response.status == 200 or latency_ms >= self._access.timeout * 1000:
            context.usage += self._meter(answer, mapping(body.get("usage")), text)
        else:
            answer.input_tokens, answer.output_tokens, answer.cost = 0, 0, Decimal(0)
        return answer, response.wait_seconds

    def _meter(self, answer: Answer, usage: dict[str, Any], text: str) -> Usage:
        """Fill in what the call cost, and return what to count against the budget."""
        prices = self._access.prices
        read, written = _amount(usage.get("prompt_tokens")), _amount(usage.get("completion_tokens"))
        if read and written is not None:
            tokens = answer.input_tokens, answer.output_tokens = int(read), int(written)
            answer.cost = prices.cost(*tokens) if prices else None
        else:
            # The judgment says unknown, but the budget must still move.
            sent = self._instructions + text
            tokens = len(sent) // 4, len(answer.reply.text) // 4
        if prices is None:
            answer.cost = _amount(usage.get("cost"))
            return Usage(answer.cost or Decimal(0), sum(tokens))
        if (billed := _amount(usage.get("cost"))) is not None:
            answer.cost = billed
        return Usage(prices.cost(*tokens) if answer.cost is None else answer.cost)

    def _pause(self, reply: Reply, fault: Fault) -> Paused:
        return Paused(Cause.OUTAGE if fault in TRIES else Cause.SETUP, self.complaint(reply, fault))

    def complaint(self, reply: Reply, fault: Fault) -> str:
        key = self._access.key_variable or "the provider's environment variable"
        advice = _ADVICE.get(fault, "").format(key=key)
        return (
            f"Judge {self._name} ({self._judge.model} at {self._judge.host}) {fault}. "
            f"{reply.detail.rstrip('.')}: {printable(reply.text, 300)} {advice}"
        ).strip()


def printable(value: Any, length: int) -> str:
    """A provider's text, made safe for a database column and a terminal."""
    return "".join(c if c.isprintable() else " " for c in as_text(value)[:length]).strip()


def _following(earlier: Answer, latest: Answer) -> Answer:
    totals: dict[str, Any] = {}
    for name in ("input_tokens", "output_tokens", "cost", "attempts"):
        before, after = getattr(earlier, name), getattr(latest, name)
        totals[name] = None if before is None or after is None else before + after
    return replace(latest, **totals)


def _amount(value: Any) -> Decimal | None:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return Decimal(str(value)) if is_number and 0 <= value < 10**7 else None


def _backoff(tries: int) -> float:
    longest = min(FIRST_BACKOFF_SECONDS * 2.0 ** (tries - 1), LONGEST_BACKOFF_SECONDS)
    return longest * random.uniform(0.75, 1.25)

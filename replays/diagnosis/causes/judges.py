"""Putting a model judge behind `Ask`, and having a file's panel review failed runs."""

import asyncio
import sys
from collections import defaultdict
from dataclasses import replace

lazy from rich.console import Console
lazy from rich.progress import Progress

from evaluations.scoring import client
from evaluations.scoring.entries import JudgeEntry
from evaluations.scoring.layers import judged_rubric
from evaluations.scoring.layers.panel import DEFAULT_CONCURRENCY, FilePanel
from evaluations.scoring.replies import Status
from evaluations.scoring.specs import JudgeSpec
from evaluations.work.calls import Context, Paused
from evaluations.work.http import open_http
from replays.diagnosis.causes.batch import Diagnosis
from replays.diagnosis.causes.cause import Cause
from replays.diagnosis.causes.passes import Ask, NoReview, Review, TooLong, review
from replays.diagnosis.causes.ranking import MAX_CAUSES


def asker(name: str, judge: JudgeSpec, access: client.Access, context: Context) -> Ask:
    """What is spent is added to `context.usage`. A judge that is down raises `Paused`."""
    judge = judge if judge.reply_format == "json" else replace(judge, reply_format="text")

    async def ask(instructions: str, material: str) -> str:
        examiner = client.ModelJudge(name, judge, judged_rubric(), access, instructions)
        reply = (await examiner.insist(material, context)).reply
        if reply.status is Status.TOO_LARGE:
            raise TooLong(reply.detail)
        if reply.status not in (Status.OK, Status.INVALID):  # a reply with no scores is invalid
            raise NoReview(reply.detail)
        return reply.text

    return ask


def reviewed(diagnoses: list[Diagnosis], panel: FilePanel) -> list[Diagnosis]:
    """Where no judge could review a run, the checks' causes stand, and a note says why."""

    async def sit() -> list[list[Review | str]]:
        with Progress(console=Console(stderr=True), disable=not sys.stderr.isatty()) as progress:
            async with await open_http() as http:
                sittings = (_sit(j, diagnoses, Context(http), progress) for j in panel.judges)
                return await asyncio.gather(*sittings)

    rows = zip(diagnoses, *asyncio.run(sit()), strict=True)
    return [_combined(diagnosis, results) for diagnosis, *results in rows]


async def _sit(
    entry: JudgeEntry, diagnoses: list[Diagnosis], context: Context, progress: Progress
) -> list[Review | str]:
    """Each run's review, or why there is none. A judge that is down is asked no more."""
    results: dict[int, Review | str] = {}
    waiting, bar = enumerate(diagnoses), progress.add_task(entry.name, total=len(diagnoses))
    access = client.Access(entry.api_key_env or "", entry.timeout or client.Access().timeout)
    ask, turn, outage = asker(entry.name, entry.spec(), access, context), asyncio.Lock(), ""

    async def paced(instructions: str, material: str) -> str:
        async with turn:
            await context.wait(60 / entry.per_minute if entry.per_minute else 0)
        return await ask(instructions, material)

    async def work() -> None:
        for place, each in waiting:
            try:
                results[place] = await review(each.recording, each.causes, paced, entry.name)
            except NoReview as reason:
                results[place] = f"Judge {entry.name} gave no review. {reason}"
            progress.advance(bar)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(min(entry.concurrency or DEFAULT_CONCURRENCY, len(diagnoses))):
                group.create_task(work())
    except* Paused as stopped:
        outage = str(stopped.exceptions[0])
    return [results.get(place, outage) for place in range(len(diagnoses))]


def _combined(diagnosis: Diagnosis, results: list[Review | str]) -> Diagnosis:
    """A cause's weight is the mean of what the judges gave it."""
    reviews = [result for result in results if isinstance(result, Review)]
    totals: dict[object, float] = defaultdict(float)
    causes: dict[object, Cause] = {}
    for cause in (cause for each in reviews for cause in each.causes):
        totals[cause.message, cause.component] += cause.weight / len(reviews)
        causes.setdefault((cause.message, cause.component), cause)
    best = sorted(causes, key=lambda key: -totals[key])[:MAX_CAUSES]
    notes = [result for result in results if isinstance(result, str)]
    if discarded := sum(each.discarded for each in reviews):
        notes.append(f"Judges' claims discarded as malformed or misquoted: {discarded}.")
    return replace(
        diagnosis,
        causes=[replace(causes[k], weight=round(totals[k], 2)) for k in best] or diagnosis.causes,
        overturned=[item for each in reviews for item in each.overturned],
        notes=[*diagnosis.notes, *notes],
    )

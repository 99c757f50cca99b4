"""A panel from a programme file, judging the layers with no database."""

import asyncio
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from rich.console import Console
from rich.progress import Progress

from evaluations.errors import BadFile, Place, Refused, listed
from evaluations.evidence.cases import Case
from evaluations.evidence.files import Source
from evaluations.evidence.trajectory import Kind, Recording
from evaluations.names import slug_for
from evaluations.scoring import client
from evaluations.scoring.entries import JudgeEntry
from evaluations.scoring.layers.findings import ScoredRun
from evaluations.scoring.layers.rubric import judged_rubric
from evaluations.scoring.layers.rules import Rules
from evaluations.scoring.layers.scorer import with_judgments
from evaluations.scoring.programme_file import read_programme
from evaluations.scoring.specs import PanelSpec
from evaluations.work.calls import Context, Paused
from evaluations.work.http import open_http

DEFAULT_CONCURRENCY = 8

type Judgment = dict[str, Any]


@dataclass(frozen=True, slots=True)
class FilePanel:
    spec: PanelSpec
    judges: tuple[JudgeEntry, ...]

    @classmethod
    def read(cls, source: Source, name: str) -> Self:
        file = read_programme(source)
        names = [panel.name for panel in file.entries.panels]
        if slug_for(name) not in names:
            cause = f'has no panel "{name}". It has: {listed(names) or "none"}.'
            raise BadFile(Place(source.name), cause)
        index = names.index(slug_for(name))
        panel, place = file.entries.panels[index], file.place("panels", index)
        models = {j.name: j for j in file.entries.judges if not j.spec().is_built_in}
        if not panel.judges or not models.keys() >= set(panel.judges):
            raise BadFile(place, "must seat judges that are models, and defined in this file.")
        judges = tuple(models[judge] for judge in panel.judges)
        try:
            seats = [(judge.name, judge.spec().digest) for judge in judges]
            return cls(PanelSpec.seating(panel.name, seats, panel.trim, panel.quorum), judges)
        except Refused as error:
            raise BadFile(place, str(error)) from error

    def added_to(
        self, scored: Sequence[ScoredRun], recordings: Sequence[Recording], rules: Rules
    ) -> list[ScoredRun]:
        columns = asyncio.run(self._judge([exhibit_of(r) for r in recordings], rules))
        return [
            with_judgments(run, judgments, self.spec)
            for run, *judgments in zip(scored, *columns, strict=True)
        ]

    async def _judge(self, exhibits: list[client.Exhibit], rules: Rules) -> list[list[Judgment]]:
        with Progress(console=Console(stderr=True), disable=not sys.stderr.isatty()) as progress:
            async with await open_http() as http:
                sittings = (
                    _sit(judge, rules, exhibits, Context(http), progress) for judge in self.judges
                )
                return await asyncio.gather(*sittings)


def exhibit_of(recording: Recording) -> client.Exhibit:
    """The run as judges see it. They are never told its outcome."""
    task = next((s.text for s in recording.trajectory.steps if s.kind is Kind.USER), "")
    return client.Exhibit(Case(recording.case, task), recording.trajectory)


async def _sit(
    entry: JudgeEntry,
    rules: Rules,
    exhibits: list[client.Exhibit],
    context: Context,
    progress: Progress,
) -> list[Judgment]:
    """One judge's view of every run. Once it is known to be down, it is asked no more."""
    judgments: list[Judgment] = [{"status": "unavailable"} for _ in exhibits]
    waiting = enumerate(exhibits)
    bar = progress.add_task(entry.name, total=len(exhibits))
    clock = asyncio.get_running_loop().time
    started, spacing = clock(), 60 / entry.per_minute if entry.per_minute else 0

    async def work(judge: client.ModelJudge) -> None:
        for place, exhibit in waiting:
            await context.wait(started + place * spacing - clock())
            reply = (await judge.judge(exhibit, context)).reply
            judgments[place] = {
                "status": reply.status,
                "scores": reply.scores,
                "detail": reply.detail,
            }
            progress.advance(bar)

    try:
        access = client.Access(entry.api_key_env or "", entry.timeout or client.Access().timeout)
        judge = client.ModelJudge(entry.name, entry.spec(), judged_rubric(rules), access)
        async with asyncio.TaskGroup() as group:
            for _ in range(min(entry.concurrency or DEFAULT_CONCURRENCY, len(exhibits))):
                group.create_task(work(judge))
    except* Paused as stopped:
        for judgment in judgments:
            judgment.setdefault("detail", str(stopped.exceptions[0]))
    return judgments

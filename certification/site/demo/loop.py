"""Exact Desk's bug, from the error feed to the record of its fix. It follows `send_traces`."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from certification.site.demo.agents import AGENTS
from certification.site.demo.traces import with_a_price_shortcut
from evaluations.agents.models import Agent
from evaluations.evidence.trajectory import Trajectory
from evaluations.names import slug_for
from evaluations.traces.configuring import rules_of
from replays.agents.gate import Settings
from replays.agents.gate.deciding import decide
from replays.agents.gate.posting import posted_result
from replays.agents.gate.sides import Scorers
from replays.agents.playback.player import Playback, library_of
from replays.agents.playback.turns import Turn
from replays.datasets.models import DatasetVersion, GateResult
from replays.datasets.promotion import promote
from replays.datasets.results import PostedResult, record_result
from replays.datasets.shapes import checked
from replays.diagnosis.feed.promoting import promote_cluster
from replays.diagnosis.feed.sorting import sort_traces
from replays.diagnosis.releases.recording import add_note, record_release

_AUTHOR = "Sample operator"
_NOTE = "Removed the shortcut for questions about prices, which misnamed the search's argument."


@dataclass
class Release:
    """A sample agent under playback: it makes its calls on the recording, and then replies."""

    run: Callable[[str], Trajectory]
    prompt: str | None = None

    async def play(self, turn: Turn, seconds: float) -> None:
        intended = self.run(turn.messages[-1]["content"])
        for call in intended.tool_calls:
            turn.call(call.name, call.arguments)
        turn.say(intended.answer)


def close_the_loop() -> None:
    for traced in Agent.objects.filter(tracing__isnull=False):
        sort_traces(traced)
    sample = AGENTS[0]
    agent = Agent.objects.get(slug=slug_for(sample.name))
    if agent.release_records.exclude(note="").exists():
        return
    cluster = agent.clusters.get(tool="search_handbook", field="query")
    promote_cluster(cluster, by=_AUTHOR)
    # The release before answered the same questions, so its runs hold what a fix will ask for.
    failed = agent.traces.filter(failures__cluster=cluster)
    answered = agent.traces.filter(opening__in=failed.values("opening"), outcome=1)
    usual = agent.traces.filter(outcome=1).order_by("pk")[:6]
    promote(agent, [*failed, *answered, *usual], by=_AUTHOR, even_if_alike=True)

    _gate(agent, "1.1", Release(lambda question: with_a_price_shortcut(sample, question)))
    add_note(record_release(_gate(agent, "1.2", Release(sample.run))), _NOTE, by=_AUTHOR)


def _gate(agent: Agent, release: str, candidate: Release) -> GateResult:
    """What `rejudge gate --server` does, without the server."""
    version, rules = DatasetVersion.objects.filter(agent=agent).latest("number"), rules_of(agent)
    cases = list(version.recordings())
    runs = asyncio.run(Playback(candidate, rules, library=library_of(cases, rules)).play_all(cases))
    decision, scores = decide(cases, runs, Scorers(rules), Settings())
    named = {"release": release, "dataset_version": version.number}
    posted = checked(PostedResult, posted_result(decision, (), runs, scores) | named, "The result")
    return record_result(agent, posted, by=_AUTHOR)

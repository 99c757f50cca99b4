"""Exact Desk's mended release, played in shadow. It follows `send_traces`."""

import asyncio
import json

from certification.site.demo.agents import AGENTS
from certification.site.demo.loop import Release
from evaluations.agents.models import Agent
from evaluations.evidence.trajectory import Recording
from evaluations.names import slug_for
from evaluations.traces.configuring import rules_of
from replays.agents.gate.posting import SHADOW_BATCH, posted_runs
from replays.agents.playback.notes import Stub
from replays.agents.playback.player import Playback
from replays.datasets import shadowing

_RELEASE = "1.2"


def play_in_shadow() -> None:
    """What `rejudge shadow` does, without the server."""
    sample = AGENTS[0]
    agent = Agent.objects.get(slug=slug_for(sample.name))
    # The mended search was never recorded, so the real handbook stands in as its stubs.
    searches = (sample.run(trace.opening).tool_calls[0] for trace in agent.traces.all())
    stubs = [Stub(call.name, call.result or "", call.arguments) for call in searches]
    while lines := list(
        shadowing.sample(agent, _RELEASE, percent=100, hours=24, most=SHADOW_BATCH)
    ):
        live = [Recording.from_document(json.loads(line)) for line in lines]
        played = asyncio.run(Playback(Release(sample.run), rules_of(agent), stubs).play_all(live))
        posted = shadowing.PostedRuns(release=_RELEASE, **posted_runs(live, played))
        shadowing.record_runs(agent, posted)

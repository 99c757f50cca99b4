from pathlib import Path

from certification.site import demo
from certification.site.demo.agents import AGENTS
from certification.site.demo.shadow import play_in_shadow
from certification.site.demo.story import SUITE
from certification.site.demo.traces import send_traces
from evaluations.agents.models import Agent
from evaluations.names import slug_for
from evaluations.scoring.loading import load_programme
from evaluations.scoring.models import Suite
from replays.datasets.shadowing import summarise


def test_the_demos_mended_release_does_better_in_shadow_and_no_worse(operator):
    load_programme(Path(demo.__file__).with_name("programme.yaml"))
    agents = [Agent.objects.create(slug=slug_for(a.name), operator=operator) for a in AGENTS]
    send_traces(Suite.named(SUITE))

    play_in_shadow()

    counts = summarise(agents[0], "1.2").counts
    assert counts["traces"] == agents[0].traces.count()
    assert counts["better_traces"] > counts["worse_traces"] == counts["unplayable_traces"] == 0

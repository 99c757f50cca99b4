import json
import threading
from pathlib import Path

from certification.certificates.models import Review
from certification.site.demo import story
from certification.site.demo.drift import adopt_strict_panel
from evaluations.events.models import Event
from evaluations.scoring.loading import load_programme
from evaluations.scoring.models import Panel, Suite
from replays.campaigns.planning import adopt_panel
from replays.campaigns.running import run_to_end
from tests.support.installation import wait_until
from tests.support.shared import JURY, needs_shared, recorded_judges
from tests.support.world import KEY


@needs_shared
def test_adopting_autumn_replays_the_jury_and_opens_four_reviews(command, tmp_path, monkeypatch):
    monkeypatch.setenv("RECORDED_JUDGES_KEY", "any")
    expected = json.loads((JURY / "expected.json").read_text())
    with recorded_judges() as judges:
        command("load", judges.programme(tmp_path))
        for agent in expected:
            names = ["--agent", agent, "--suite", "open-questions", "--panel", "spring"]
            event = command("evaluate", JURY / f"evidence/{agent}.jsonl", *names)
            certificate = command("certify", event["id"])
        moment = certificate["issued_at"]
        earlier = [command("score", agent, "--as-of", moment) for agent in expected]

        campaign = adopt_panel(Suite.named("open-questions"), Panel.named("autumn"))
        run_to_end(campaign)

    assert (campaign.state, campaign.finding.sample.agents) == ("finished", 5)
    assert "Drift is over the threshold of 2 points." in campaign.finding.objections
    replays = Event.objects.filter(replay_of__isnull=False)
    assert sorted((e.agent.slug, round(e.composite, 4)) for e in replays) == sorted(
        (agent, panels["autumn"]["composite"]) for agent, panels in expected.items()
    )
    assert sorted(Review.objects.open().values_list("agent__slug", flat=True)) == [
        "claude_sonnet_46",
        "gemini_31_pro",
        "mimo_v2_flash",
        "minimax_m25",
    ]
    assert [command("score", agent, "--as-of", moment) for agent in expected] == earlier


SET_UP = """
from types import SimpleNamespace
from certification.site.commands import prepare_database
from replays.campaigns.planning import adopt_panel
from tests.support.world import World
prepare_database()
world = World(SimpleNamespace(url={url!r}))
for n in range(8):
    world.evaluate(5.5 + n / 2, agent=f"agent-{{n}}")
adopt_panel(world.suite, world.autumn)
"""


def test_the_scheduler_carries_a_campaign_through_a_restart(installation, judges):
    installation.environment["JUDGE_KEY"] = KEY
    installation.environment["PYTHONPATH"] = str(Path(__file__).parents[2])
    made = installation.run("shell", "--no-imports", "-c", SET_UP.format(url=judges.url))
    assert made.returncode == 0, made.stderr

    # The judges stall on one agent, so that the server stops with its calls in flight.
    answer, restarted = judges.respond, threading.Event()

    def stalling(request):
        if "worth 8.0" in request.text:
            restarted.wait()
        return answer(request)

    def campaign(site):
        return site.json("/api/v1/campaigns")["results"][0]

    judges.respond = stalling
    try:
        with installation.serving() as site:
            wait_until(lambda: campaign(site)["replayed"] == 4, 180)
    finally:
        restarted.set()
    with installation.serving() as site:
        wait_until(lambda: campaign(site)["state"] == "finished", 180)
        for n in range(8):
            events = site.json(f"/api/v1/agents/agent-{n}/events")["results"]
            assert [event["composite"] for event in events] == [45 + 5 * n, 55 + 5 * n]


def test_the_demo_adopts_the_strict_panel_and_runs_its_campaign_once(db):
    load_programme(Path(story.__file__).with_name("programme.yaml"))
    originals = [story._evaluate(sample) for sample in story.AGENTS]
    suite = Suite.named(story.SUITE)
    assert adopt_strict_panel(suite) == adopt_strict_panel(suite)
    assert suite.campaigns.get().state == "finished"
    assert [event.replays.count() for event in originals] == [1] * 8

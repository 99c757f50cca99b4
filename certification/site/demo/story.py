"""The demo's programme, told through the same functions that real work goes through."""

from collections.abc import Callable
from pathlib import Path

from django.contrib.auth.models import User
from django.utils import timezone

from certification.certificates.decisions import grant
from certification.site.demo.agents import AGENTS, SampleAgent
from certification.site.demo.drift import adopt_strict_panel
from certification.site.demo.loop import close_the_loop
from certification.site.demo.operators import operator_login
from certification.site.demo.shadow import play_in_shadow
from certification.site.demo.traces import send_traces
from certification.site.following import follow
from certification.site.starter.setup import judge_entries, new_password, seat_panel
from evaluations.agents.models import Agent, Operator
from evaluations.errors import Place, Refused
from evaluations.events.models import Event, Run
from evaluations.events.runs import prepare_submission, submit
from evaluations.evidence.trajectory import Recording
from evaluations.names import slug_for
from evaluations.programme.models import Programme
from evaluations.scoring import prompts
from evaluations.scoring.definitions import adopt_panel
from evaluations.scoring.loading import load_programme
from evaluations.scoring.models import Panel, Suite

SUITE = "bike-hire-help-desk"
_PRACTICE = "bike-hire-practice"
_STRICTER = "Be strict: mark down every sentence that the question did not call for."
_FINISHED = "Demo certification programme"


def tell(models: list[str], *, say: Callable[[str], None]) -> None:
    """Each step skips what is done, so an interrupted demo carries on."""
    programme = Programme.current()
    if programme.name == _FINISHED:
        return
    load_programme(Path(__file__).with_name("programme.yaml"))
    if models:
        seat_panel("lenient", judge_entries(models))
        seat_panel("strict", judge_entries(models, prompt=f"{prompts.DEFAULT_PROMPT} {_STRICTER}"))

    say(f"Running and scoring {len(AGENTS)} sample agents...")
    originals = [_evaluate(sample) for sample in AGENTS]
    for event in originals:
        if not event.certificates.exists():
            try:
                grant(event, reason="The score meets the tier.")
            except Refused as refusal:
                say(f"{event.agent} gets no certificate. {refusal}")

    say("Replaying the same evidence under a stricter panel...")
    adopt_strict_panel(Suite.named(SUITE))
    adopt_panel(Suite.named(_PRACTICE), Panel.named("strict"))
    say("Taking in traces, and gating a fix for the fault that they show...")
    send_traces(Suite.named(SUITE))
    close_the_loop()
    play_in_shadow()
    programme.name = _FINISHED
    programme.save()


def new_logins() -> list[dict[str, str]]:
    staff, _ = User.objects.get_or_create(
        username="admin", defaults={"is_staff": True, "is_superuser": True}
    )
    password = new_password(staff)
    staff.save()
    login = {"role": "Staff", "path": "admin/", "username": "admin", "password": password}
    return [login, operator_login()]


def _evaluate(sample: SampleAgent) -> Event:
    operator, _ = Operator.objects.get_or_create(
        name="Sample operator", defaults={"approved_at": timezone.now()}
    )
    agent, _ = Agent.objects.get_or_create(
        slug=slug_for(sample.name),
        defaults={"name": sample.name, "description": sample.description, "operator": operator},
    )
    suite = Suite.named(SUITE)
    recordings = [
        Recording(case.key, sample.run(case.case.input), Place(sample.name))
        for case in suite.adoption().version.cases.select_related("content")
    ]
    submission = prepare_submission(suite, recordings, Panel.named("lenient"))
    return _finish(submit(agent, submission, provenance="captured", payer=operator))


def _finish(run: Run) -> Event:
    follow(run.job)
    return Event.objects.get(run=run)

"""A small programme, driven through the product's own functions and judged over real HTTP.

An answer such as "worth 8" gets 8 from the `spring` judges and a point less from the `autumn`
ones. They refuse an answer that says "unreadable".
"""

import re

from certification.certificates.decisions import grant
from evaluations.agents.versions import find_or_create_agent
from evaluations.errors import Place
from evaluations.events.models import Event
from evaluations.events.runs import prepare_submission, submit
from evaluations.evidence.cases import Case
from evaluations.evidence.trajectory import Kind, Recording, Trajectory, turn
from evaluations.scoring import definitions
from evaluations.scoring.entries import JudgeEntry
from evaluations.scoring.loading import load_judge
from evaluations.scoring.specs import Dimension, RubricSpec
from evaluations.work.models import Job
from evaluations.work.worker import work_until_done
from replays.judges.requests import request_replay
from tests.support.server import error, verdict

RUBRIC = RubricSpec(0, 10, (Dimension("quality", 1, "It is good."),))
KEY = "sk-secret-key-for-tests"


def by_worth(request):
    if "unreadable" in request.text:
        return error(400, "Refused by the content policy.", "content_filter")
    worth = re.search(r"worth ([\d.]+)", request.text)
    score = float(worth[1]) if worth else 5
    strictness = 1 if request.model.startswith("autumn") else 0
    return verdict(max(0, round(score - strictness, 6)), model=request.model)


def cases(count=10):
    return [Case(f"c{n:03}", f"Question {n}?", f"Secret reference {n}.") for n in range(count)]


def recordings(answers, count=10):
    """`answers` is a list, or one worth for every case. A number becomes "worth N"."""
    answers = answers if isinstance(answers, list) else [answers] * count
    texts = [a if isinstance(a, str) else f"Private answer, worth {a}" for a in answers]
    return [
        Recording(
            f"c{n:03}", Trajectory(tuple(turn(Kind.ASSISTANT, text))), Place("answers", n + 1)
        )
        for n, text in enumerate(texts)
    ]


class World:
    def __init__(self, server):
        self.server = server
        self.rubric, _ = definitions.define_rubric("quality", RUBRIC)
        self.suite = self.add_suite("basics")
        self.spring, self.autumn = self.panel("spring"), self.panel("autumn")

    def add_suite(self, name, count=10, **options):
        return definitions.define_suite(name, self.rubric, cases(count), **options)[0].suite

    def judge(self, name, **options):
        usual = {"model": f"openai/{name}", "api_base": self.server.url, "api_key_env": "JUDGE_KEY"}
        return load_judge(JudgeEntry(name=name, **usual | options))[0]

    def panel(self, name, size=3, **options):
        judges = [self.judge(f"{name}-{seat}", **options) for seat in range(size)]
        return definitions.define_panel(name, judges)[0]

    def submit(self, answers, *, agent="helper", suite=None, panel=None, **options):
        suite = suite or self.suite
        given = recordings(answers, suite.adoption().version.case_count)
        submission = prepare_submission(suite, given, panel or self.spring)
        agent = find_or_create_agent(agent) if isinstance(agent, str) else agent
        return submit(agent, submission, **options)

    def work(self, run):
        work_until_done(Job.objects.filter(pk=run.pk))
        return Job.objects.get(pk=run.pk)

    def finish(self, run):
        job = self.work(run)
        assert job.state == "finished", job.pause_message
        return Event.objects.get(run=run)

    def evaluate(self, answers, **options):
        return self.finish(self.submit(answers, **options))

    def replay(self, event, panel=None, reason="judge_update", **options):
        return self.finish(request_replay(event, reason, panel=panel or self.autumn, **options))

    def certify(self, event):
        return grant(event, reason="It meets the tier.")

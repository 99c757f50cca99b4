"""A programme with something of every kind in it, and marked text in every free-text field."""

import json
from datetime import timedelta
from functools import cached_property
from urllib.parse import quote

from allauth.account.forms import default_token_generator
from allauth.account.models import EmailAddress, EmailConfirmationHMAC
from allauth.account.utils import user_pk_to_url_str
from django.contrib.auth.models import Group, User
from django.contrib.contenttypes.models import ContentType
from django.core import signing
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.utils import timezone

from certification.certificates import decisions
from certification.certificates.models import PolicyVersion, Tier
from certification.certificates.policy import publish_policy
from certification.commitments import receipts
from certification.console import evidence, submissions, teams
from certification.proofs import erasure
from certification.requests import handling
from certification.staff.groups import MANAGER, REVIEWER
from evaluations.agents.approval import approve_operator
from evaluations.agents.models import Agent, Scope
from evaluations.agents.tokens import issue_token
from evaluations.agents.versions import Declaration
from evaluations.capture.captures import Target
from evaluations.capture.models import AllowedHost
from evaluations.evidence.cases import Case
from evaluations.evidence.files import Source
from evaluations.programme.models import Programme
from evaluations.scoring import definitions
from evaluations.scoring.specs import Dimension, RubricSpec
from evaluations.traces import checking, configuring, feedback, intake
from replays.campaigns.planning import adopt_panel
from replays.campaigns.running import run_to_end
from replays.campaigns.withdrawals import withdraw_judge
from replays.datasets import shadowing
from replays.datasets.promotion import promote
from replays.diagnosis.feed.sorting import sort_traces
from replays.diagnosis.models import ReleaseRecord
from replays.diagnosis.releases.recording import add_note, record_release
from tests.acceptance.marks import FORMULA, Marks, tag
from tests.datasets.support import post_result
from tests.support.console import bearer, person, work
from tests.support.server import completion, error
from tests.traces.support import seal

METRICS_TOKEN = tag("metrics_token")
JUDGE_KEY = tag("judge_key")


class FilledProgramme:
    """`ids` fills the blanks in `routes`, and `visitors` has a client for each kind of person."""

    def __init__(self, world, endpoint, more_cases=(), more_steps=()):
        self.world, self.endpoint, self.text = world, endpoint, Marks()
        self.more_cases, self.more_steps = more_cases, more_steps
        world.server.respond, endpoint.respond = self._judge, self._answer
        self.ids = {}
        self._define()
        self._sign_up()
        self._certify()
        self._practise()
        self._send_traces()
        self._gate()
        self._buy()
        self._change_judges()
        self._leave_work_open()

    @cached_property
    def visitors(self):
        rival = person("rival")
        approve_operator(other := teams.found_operator(rival.user, "Rival Ltd"))
        Agent.objects.create(operator=other, slug="rival", name="Rival")
        sibling = Agent.objects.create(operator=self.operator, slug="sibling", name="Sibling")
        return {
            "stranger": Client(),
            "newcomer": self.newcomer,
            "other operator": rival,
            "teammate": self.teammate,
            "owner": self.owner,
            "reviewer": _staff("reviewer", REVIEWER),
            "manager": _staff("manager", MANAGER),
            "administrator": _staff("administrator"),
            "other operator's token": bearer(other),
            "other agent's token": bearer(sibling),
            **{f"{scope} token": bearer(self.operator, scope) for scope in Scope},
            "shadow token": bearer(self.operator, Scope.GATE, Scope.TRACES),
            "sharing token": bearer(self.operator, Scope.READ, Scope.SUBMIT),
            "monitor": Client(headers={"Authorization": f"Bearer {METRICS_TOKEN}"}),
        }

    def _define(self):
        text = self.text
        Programme.objects.update(name=text("programme"))
        Tier.objects.filter(name="Gold").update(name=text("tier"))
        clauses = PolicyVersion.objects.latest().clauses
        publish_policy([{"title": text("clause_title"), "text": text("clause")}, *clauses[1:]])
        quality = Dimension(text("dimension"), 1, text("criterion"))
        rubric, _ = definitions.define_rubric("marked", RubricSpec(0, 10, (quality,)))
        self.cases = [
            Case(f"{FORMULA} {text('case')}", f"{FORMULA} {text('input')}"),
            Case("keyed", "What is owed?", text("reference")),
            *self.more_cases,
        ]
        self.suite, self.practice = (
            definitions.define_suite(
                name, rubric, self.cases, certifying=name == "support", description=text("scope")
            )[0].suite
            for name in ("support", "practice")
        )
        for suite in (self.suite, self.practice):
            definitions.adopt_panel(suite, self.world.spring)

    def _sign_up(self):
        text = self.text
        self.owner, self.newcomer = person("owner"), person("newcomer")
        self.operator = teams.found_operator(self.owner.user, text("operator"))
        approve_operator(self.operator)
        self.teammate = person(tag("teammate").lower(), self.operator)
        teams.invite(self.owner.user.membership, self.newcomer.user.email)
        self.agent = Agent.objects.create(
            operator=self.operator, slug="desk", name=text("agent"), description=text("description")
        )
        token, self.token_secret = issue_token(self.operator, text("token_name"))
        unconfirmed = User.objects.create_user("unconfirmed", "unconfirmed@example.com")
        address = EmailAddress.objects.create(user=unconfirmed, email=unconfirmed.email)
        self.ids |= {
            "agent_id": self.agent.pk,
            "agent_type": ContentType.objects.get_for_model(Agent).pk,
            "user": self.owner.user.pk,
            "suite_id": self.suite.pk,
            "unjudged_suite": self.world.suite.pk,
            "member": self.teammate.user.membership.pk,
            "invitation": self.operator.invitations.get().pk,
            "token": token.pk,
            "email_key": EmailConfirmationHMAC(address).key,
            "reset_key": "-".join(
                [user_pk_to_url_str(unconfirmed), default_token_generator.make_token(unconfirmed)]
            ),
        }

    def _certify(self):
        text = self.text
        tools = [{"name": "look_up", "description": text("tools")}]
        version = Declaration(text("version"), text("model"), text("system_prompt"), tools)
        self.event = self._evaluate(self.suite, self._upload(text("evidence")), version)
        certificate = decisions.grant(self.event, reason=text("decision"))
        due = timezone.now().date() + timedelta(days=30)
        decisions.request_evidence(self.event, due=due, reason=text("decision"))
        link, address = evidence.share(self.event, text("recipient"), 7)
        self.ids |= {
            "event": self.event.pk,
            "run": self.event.run_id,
            "certificate": certificate.pk,
            "link": link.pk,
            "shared": address.split("/")[-2],
        }
        # Somebody to be compared with, and some of whose text is erased.
        peer = Agent.objects.create(slug="peer", name="Peer")
        self._evaluate(self.suite, self._upload("Ann lives at 4 Elm Row"), agent=peer)
        by = User.objects.create(username="eraser")
        erasure.erase(erasure.plan_for_phrase("Ann lives at 4 Elm"), reason=text("erasure"), by=by)

    def _practise(self):
        AllowedHost.objects.create(host="127.0.0.1", port=self.endpoint.server_port)
        event = self._evaluate(self.practice, Target(self.endpoint.url, key=tag("endpoint_key")))
        self.ids |= {"practice": event.pk, "practice_leaf": event.leaf_id}

    def _send_traces(self):
        text, agent = self.text, self.agent
        forbidden = json.dumps(["drop_table", text("tool")])
        configuring.save_rules(agent, f"# {text('rules')}\nforbidden_tools: {forbidden}")
        call = {"name": "drop_table", "arguments": {text("field"): text("argument")}}
        steps = [
            {"kind": "user", "text": text("trace")},
            *self.more_steps,
            {"kind": "tool_call", **call, "result": text("result"), "is_error": True},
            {"kind": "tool_call", "name": text("tool"), "arguments": {}, "result": "Done."},
            {"kind": "assistant", "text": text("trace")},
        ]
        run = {"case": "live", "steps": steps, "harness": {"release": text("release")}}
        [otel_id] = intake.take_file(agent, Source("runs.jsonl", json.dumps(run).encode()))
        seal()
        trace = agent.traces.get()
        feedback.attach(agent, otel_id, rating=0, comment=text("feedback"))
        finding = trace.findings.get(layer="safety", tool="drop_table")
        checking.overrule(finding, by="owner", because=text("overruling"))
        sort_traces(agent)
        cluster = agent.clusters.earliest("pk")
        self.ids |= {"trace": otel_id, "finding": finding.pk, "cluster": cluster.key}

    def _gate(self):
        text, agent, trace = self.text, self.agent, self.agent.traces.get()
        result = post_result(agent, promote(agent, [trace], by="owner"), text("gated_release"))
        record = record_release(result)
        ReleaseRecord.objects.update(has_fix=True)  # only such records are shown
        add_note(record, text("release_note"), by="owner")
        candidate = {"steps": [{"kind": "assistant", "text": text("shadow_answer")}]}
        run = {"trace_id": trace.otel_id, "revision": trace.revision, "candidate": candidate}
        shadowing.record_runs(agent, shadowing.PostedRuns(release=text("shadowed"), runs=[run]))
        self.ids |= {
            "result": result.pk,
            "gate_case": result.cases.get().pk,
            "record": record.pk,
            "shadowed": quote(text("shadowed")),
            "shadow_run": agent.shadow_runs.get().pk,
        }

    def _buy(self):
        text = self.text
        address = f"{tag('buyer_address').lower()}@example.com"
        for kind in ("evidence", "replay"):
            requester = handling.ask(
                self.event, kind, email=address, note=text("buyer_note"), address="192.0.2.1"
            )
            request = handling.confirm(requester)
        handling.refuse(request, reason=text("refusal"))
        deal = receipts.commit(
            self.event, client="192.0.2.1", reference=text("deal"), email=address
        )
        self.ids |= {
            "requester": requester.pk,
            "commitment": deal.token,
            "commitment_code": signing.dumps(str(deal.pk), salt=receipts._SALT),
        }

    def _change_judges(self):
        world, text = self.world, self.text
        campaign = adopt_panel(self.suite, world.autumn, note=text("campaign"))
        run_to_end(campaign)
        replay = world.replay(self.event, note=text("replay_note"), reason="integrity")
        judge, substitute = world.autumn.seated[0], world.judge("stand-in")
        withdraw_judge(judge, "compromised", substitute=substitute, reason=text("withdrawal"))
        self.ids |= {"campaign": campaign.pk, "replay": replay.pk}

    def _leave_work_open(self):
        """While a submission awaits its confirmation, or a capture is paused, a key is held."""
        target = Target(self.endpoint.url, self.text("endpoint_model"), tag("endpoint_key"))
        self.endpoint.respond = lambda request: error(401, self.text("endpoint_error"))
        paused = submissions.confirm(self._propose(self.practice, target))
        work()
        upload = self._upload(self.text("evidence") + " Again.")
        self.ids |= {"paused": paused.pk, "proposal": self._propose(self.suite, upload).pk}
        self._propose(self.suite, target)

    def _upload(self, answer):
        steps = [*self.more_steps, {"kind": "assistant", "text": answer}]
        rows = (json.dumps({"case": case.id, "steps": steps}) for case in self.cases)
        return SimpleUploadedFile(f"{self.text('file_name')}.jsonl", "\n".join(rows).encode())

    def _propose(self, suite, answers, version=None, agent=None):
        proposal = submissions.propose(
            agent or self.agent, suite, version or Declaration(), answers
        )
        proposal.save()
        return proposal

    def _evaluate(self, *arguments, **options):
        proposal = self._propose(*arguments, **options)
        submissions.confirm(proposal)
        work()
        return proposal.agent.events.latest("leaf_id")

    def _answer(self, request):
        return completion(self.text("practice_answer"))

    def _judge(self, request):
        if tag("reference") in request.text:
            reasoning = self.text("keyed_reasoning")
        elif tag("practice_answer") in request.text:
            reasoning = self.text("practice_reasoning")
        else:
            reasoning = self.text("reasoning")
        score = 9 - request.model.startswith("autumn") - request.model.endswith("0") / 2
        verdict = {"reasoning": reasoning, "scores": {self.text("dimension"): score}}
        return completion(json.dumps(verdict), model=self.text("served_model"))


def _staff(name, group=None):
    client = person(name)
    User.objects.filter(pk=client.user.pk).update(is_staff=True, is_superuser=group is None)
    client.user.groups.set(Group.objects.filter(name=group))
    return client

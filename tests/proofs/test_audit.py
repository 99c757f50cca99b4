import contextlib
import io
import json
import tracemalloc
from compression import zstd
from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.core.management import CommandError, call_command
from django.db import connection, transaction
from django.db.models import F

from benchmarks.log import fill
from certification.certificates.decisions import revoke
from certification.certificates.models import Certificate, Decision, PolicyVersion
from certification.proofs import signing
from certification.proofs.audit import Report, audit
from evaluations.agents.models import AgentVersion
from evaluations.events.models import Event, Judgment, Run, Scorecard
from evaluations.evidence.models import Evidence, Transcript
from evaluations.ledger import canonical, log, tree, triggers
from evaluations.ledger.models import Blob, Leaf
from evaluations.scoring.models import Judge, Panel, Rubric, Seat, SuiteCase


@pytest.fixture
def story(world):
    """Entries 1 to 4 are an event, its grant, a replay and a revocation. No trigger guards them."""
    event = world.evaluate([9, 8], suite=world.add_suite("short", 2))
    certificate = world.certify(event)
    replay = world.replay(event)
    revocation = revoke(certificate, reason="It fell.")
    signing.sign_checkpoint()
    connection.check_constraints()
    triggers.remove()
    return SimpleNamespace(
        event=event,
        certificate=certificate,
        grant=certificate.granted_by,
        replay=replay,
        revocation=revocation,
        judgment=event.run.judgments.get(case__key="c000", judge__name="spring-0"),
    )


@contextlib.contextmanager
def named(*words):
    """What is done inside must make the audit say all of `words` in one sentence."""
    with transaction.atomic():
        yield
        problems = audit().problems
        transaction.set_rollback(True)
    assert any(all(str(word) in problem for word in words) for problem in problems), problems


def edit(row, **values):
    type(row).objects.filter(pk=row.pk).update(**values)


def delete(*rows):
    for row in rows:
        type(row).objects.filter(pk=row.pk)._raw_delete("default")


def swap(first, second, column, spare):
    edit(first, **{column: spare})
    edit(second, **{column: getattr(first, column)})
    edit(first, **{column: getattr(second, column)})


def test_an_untouched_database_is_valid(story):
    signing.rotate_key()
    assert audit() == Report(entries=6, signed=6)


def test_an_edited_deleted_or_moved_judgment_is_named(story):
    judgment = story.judgment
    which = (story.event.pk, "judgment of case 'c000'", judgment.judge.digest[:12])
    changes = {
        "scores": {"quality": 10},
        "status": "refused",
        "latency_ms": 10**6,
    }
    for column, value in changes.items():
        with named(*which, column):
            edit(judgment, **{column: value})
    with named(*which, "reply"):
        edit(judgment, reply=Blob.objects.first())
    with named(*which, "lost"):
        delete(judgment)
    other = Judgment.objects.get(run=judgment.run, judge=judgment.judge, case__key="c001")
    with named(*which, "scores"):
        swap(judgment, other, "case_id", 10**6)
    with named(story.replay.pk, "gained a judgment"):
        edit(judgment, run=story.replay.run)


def test_every_column_of_an_event_is_checked(story, world):
    event, replay = story.event, story.replay
    other = world.evaluate(5, agent="other")
    changes = {
        "leaf": Leaf.objects.get(index=0),
        "recorded_at": event.recorded_at + timedelta(microseconds=1),
        "run": None,
        "agent": other.agent,
        "suite": other.suite,
        "evidence": other.evidence,
        "panel": replay.panel,
        "standing": "trial",
        "replay_of": replay,
        "reason": "integrity",
        "note": "Added later.",
        "status": "inconclusive",
        "cases": 3,
        "scored_cases": 1,
        "composite": 85.0000001,
        "interval": [84, 86],
        "dimension_scores": [["quality", 99]],
        "assured_composite": 99,
        "assured_dimensions": {},
        "served": {},
        "cost": 1,
    }
    assert {"id", *changes} == {field.name for field in Event._meta.concrete_fields}
    for column, value in changes.items():
        with named("Event", event.pk):
            edit(event, **{column: value})


def test_a_deleted_or_reordered_event_is_named(story):
    with named(story.replay.pk, "lost its record"):
        delete(story.replay.scorecard, story.replay)
    with named("lacks entry 3"):
        delete(story.replay.scorecard, story.replay, story.replay.leaf)
    with named(story.event.pk, "lost its scorecard"):
        delete(story.event.scorecard)
    with named(story.event.pk, "scorecard that is not"):
        edit(story.event.scorecard, body=Scorecard.objects.get(event=story.replay).body)
    with named(story.event.pk, "differs"):
        swap(story.event, story.replay, "leaf_id", 99)
    with named(story.event.pk, "moved"):
        edit(story.event.leaf, body=story.replay.leaf.body, crown=story.replay.leaf.crown)
        edit(story.replay.leaf, body=story.event.leaf.body, crown=story.event.leaf.crown)
    with named(story.event.pk, "does not match its hash"):
        edit(story.event.leaf, body=bytes(story.event.leaf.body).replace(b":85", b":95"))


def test_an_edited_deleted_or_reordered_decision_is_named(story):
    grant, revocation, certificate = story.grant, story.revocation, story.certificate
    for change in ({"reason": "Other."}, {"ends": None}, {"kind": "reject"}):
        with named(f"Decision {revocation.pk}", "differs"):
            edit(revocation, **change)
    for column, value in {"tier": "Platinum", "expires_at": F("issued_at")}.items():
        with named(f"Decision {grant.pk}", f"grants.{column}"):
            edit(certificate, **{column: value})
    with named(certificate.pk, "event_id"):
        edit(certificate, event=story.replay)
    with named(certificate.pk, "deleted"):
        delete(certificate)
    with named("decision to revoke", "lost its record"):
        delete(revocation)
    with named(f"Decision {grant.pk}"):
        swap(grant, revocation, "leaf_id", 99)
    with named("granted by no decision"):
        forged = Certificate.objects.get()
        forged.pk = None
        forged.save(force_insert=True)
    with named("Policy version 1", "clauses"):
        PolicyVersion.objects.update(clauses=[])


def test_a_tail_that_was_cut_or_rewritten_with_its_tree_is_caught(story):
    def cut():
        delete(*story.revocation.resolutions.all(), story.revocation, story.revocation.leaf)

    with named("cut short", "entry 4"):
        cut()
    with named("rewritten"):
        cut()
        revoke(story.certificate, reason="A kinder reason.")
    with named("no checkpoint"):
        signing.checkpoint_path().unlink()


def test_edited_definitions_evidence_and_text_are_named(story):
    for model in (Rubric, Judge, Panel):
        with named(model.__name__, "does not match its digest"):
            row = model.objects.first()
            edit(row, body=bytes(row.body) + b" ")
    with named("Panel", "does not seat"):
        delete(Seat.objects.first())
    with named(story.event.pk, "agent.model"):
        AgentVersion.objects.update(model="better")
    with named(story.event.pk, "evidence.provenance"):
        Evidence.objects.update(provenance="captured")
    with named("Run", "deleted"):
        delete(Run.objects.first())

    text, forged = Transcript.objects.first().content, canonical.encode("forged")
    with named(f"Blob {text.pk}", "changed"):
        edit(text, body=zstd.compress(forged))
    with named(f"Blob {text.pk}", "no erasure"):
        edit(text, body=None)
    with named(f"Blob {text.pk}", "deleted"):
        delete(text)
    with named(story.event.evidence, "transcripts"):
        edit(text, body=zstd.compress(forged), digest=canonical.sha256(forged))
    with named("Suite short v1"):
        edit(SuiteCase.objects.last(), content=Blob.objects.first())


def test_the_command_exits_1_and_prints_the_problems(story, command):
    assert command("verify")["valid"]
    edit(Decision.objects.last(), reason="Other.")
    output = io.StringIO()
    with pytest.raises(CommandError) as failure:
        call_command("verify", "--json", stdout=output)
    assert failure.value.returncode == 1
    assert "reason" in json.loads(output.getvalue())["problems"][0]


def test_an_entry_with_no_record_is_named(story):
    with named("Entry 5 (test)", "lost its record"):
        log.append("test", {})


def test_memory_does_not_grow_with_the_log(db, monkeypatch):
    monkeypatch.setattr("certification.proofs.audit.leaves.BATCH", 50)
    monkeypatch.setattr("certification.proofs.audit.records.BATCH", 50)
    peaks = []
    for size in (200, 200, 2000):
        fill(size)
        signing.sign_checkpoint()
        tracemalloc.start()
        assert audit() == Report(entries=tree.size(), signed=size)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 2 * peaks[1]


def test_imported_scores_have_no_run_and_are_held_to_their_scorecards(command, tmp_path):
    for panel, score in (("old", 4), ("new", 3)):
        rows = [f"helper,c{case},{panel}-judge,{score + case / 4}" for case in range(4)]
        (tmp_path / "past.csv").write_text("\n".join(["agent,case,judge,score", *rows]))
        terms = ["--suite", "past", "--panel", panel, "--scale", 1, 5]
        command("import_scores", tmp_path / "past.csv", *terms)
    signing.sign_checkpoint()
    assert audit() == Report(entries=3, signed=3)
    connection.check_constraints()
    triggers.remove()
    with named((event := Event.objects.first()).pk, "verdict.composite"):
        edit(event, composite=99)

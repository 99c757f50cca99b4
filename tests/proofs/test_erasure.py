import subprocess
from pathlib import Path

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.urls import reverse

from certification.proofs import erasure
from certification.proofs.audit import audit
from certification.proofs.checking import check_bundle
from certification.proofs.models import Erasure
from evaluations.errors import Refused
from evaluations.events.models import Judgment
from evaluations.ledger.models import Blob, Erased
from evaluations.scoring import definitions
from evaluations.scoring.specs import Dimension, RubricSpec
from tests.support.server import verdict
from tests.support.world import cases

LEAK = "Ann Émery lives at 4 Elm Row, worth 9"
SCREEN = "/admin/certification/erasure/add/"


@pytest.fixture
def leaked(world):
    event = world.evaluate([LEAK] + [9] * 9)
    world.replay(event)
    return event


def erase(phrase, by, reason="Personal data."):
    return erasure.erase(erasure.plan_for_phrase(phrase), reason=reason, by=by)


def test_a_conversation_goes_with_every_reply_to_it_and_the_proofs_still_hold(
    leaked, world, admin_user, key, bundle_of
):
    before = bundle_of(leaked)
    done = erase("ann  e\u0301mery", admin_user)

    text = leaked.evidence.transcripts.get(case__key="c000").content
    replies = Blob.objects.filter(pk__in=Judgment.objects.filter(case__key="c000").values("reply"))
    assert set(Blob.objects.filter(body=None)) == {text, *replies}
    assert done.leaf.document["content"]["digests"] == sorted(b.digest for b in [text, *replies])
    assert len(replies) == 6
    assert (
        check_bundle(before, key)["composite"] == check_bundle(bundle_of(leaked), key)["composite"]
    )
    assert audit().problems == []
    with pytest.raises(Erased):
        world.replay(leaked)


def test_findings_on_the_case_go_too(world, admin_user):
    spec = RubricSpec(0, 10, (Dimension("match", 1, check="valid_json@1"),))
    rubric, _ = definitions.define_rubric("exact", spec)
    suite = definitions.define_suite("exact", rubric, cases(2))[0].suite
    event = world.evaluate([LEAK, 9], suite=suite, panel=definitions.empty_panel())
    findings = event.scorecard.findings
    assert "c000" in findings.value
    erasure.erase(erasure.plan_for_case(event, "c000"), reason="Personal data.", by=admin_user)
    findings.refresh_from_db()
    assert findings.body is None


def test_text_in_a_reply_alone_leaves_the_evidence_replayable(world, admin_user):
    world.server.respond = lambda request: verdict(9)
    event = world.evaluate(9)
    assert erase("Private reasoning", admin_user).texts.count() == 30
    assert world.replay(event).composite == 90


def test_an_erasure_that_would_fail_or_leak_is_refused(leaked, world, admin_user):
    for phrase, reason, refusal in [
        ("Elm Row", "Somebody on elm row asked.", "does not repeat"),
        ("Elm", "Personal data.", "at least 4"),
        ("Oak Lane", "Personal data.", "no such text"),
    ]:
        with pytest.raises(Refused, match=refusal):
            erase(phrase, admin_user, reason)
    world.submit([LEAK] + [8] * 9)
    with pytest.raises(Refused, match="reading this text now"):
        erase("Elm Row", admin_user)
    assert not Blob.objects.filter(body=None).exists()


def test_staff_see_what_would_go_before_it_goes(leaked, admin_client, client):
    form = {"phrase": "Elm Row", "reason": "Personal data."}
    preview = admin_client.post(SCREEN, form | {"erase": "", "shown": "something else"})
    assert "7 texts would be erased" in preview.text
    form["shown"] = preview.context["plan"].digest
    admin_client.post(SCREEN, form)
    assert not Erasure.objects.exists()
    done = admin_client.post(SCREEN, form | {"erase": ""})
    assert done.url == reverse("admin:certification_erasure_changelist")
    assert "been 1 erasure." in client.get("/log/").text
    assert "either the text" in admin_client.post(SCREEN, {"reason": "None."}).text


def test_staff_without_the_permission_cannot_erase(db, client):
    client.force_login(User.objects.create(username="clerk", is_staff=True))
    assert client.get(SCREEN).status_code == 403


@pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL keeps it until a vacuum")
def test_erased_text_is_gone_from_the_files_on_disk(transactional_db, leaked, admin_user):
    stored = bytes(leaked.evidence.transcripts.get(case__key="c000").content.body)
    database = Path(connection.settings_dict["NAME"])

    def on_disk():
        # In another process, since closing the file here would drop SQLite's locks on it.
        files = database.parent.glob(f"{database.name}*")
        return stored in subprocess.run(["cat", *files], capture_output=True).stdout

    assert on_disk()
    erase("Elm Row", admin_user)
    assert not on_disk()

import re
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from certification.certificates.decisions import revoke
from certification.commitments import receipts
from certification.commitments.models import Commitment
from certification.commitments.news import tell_holders
from certification.proofs.checking import check_receipt
from certification.proofs.notes import Invalid
from certification.site.offline import verify
from evaluations.programme.models import Mail

BUYER = "buyer@example.org"


@pytest.fixture
def gold(world):
    return world.certify(world.evaluate(9))


@pytest.fixture
def listening(gold):
    commitment = receipts.commit(gold.event, client="buyer", email=BUYER)
    receipts.confirm_address(commitment)
    Mail.objects.all().delete()
    return commitment


def subjects():
    tell_holders()
    return list(Mail.objects.filter(to=BUYER).order_by("pk").values_list("subject", flat=True))


def post(client, event, **terms):
    return client.post("/api/v1/commitments", {"event": event.pk} | terms, "application/json")


def test_the_page_shows_later_replays_and_says_the_pinned_verdict_governs(world, gold, client):
    url = client.post(f"/events/{gold.event_id}/commit/", {"reference": "<b>PO 7</b>"}).url
    replay = world.replay(gold.event)
    page = client.get(url)
    for words in ("still governs", "90.00", "80.00", str(replay.pk), "&lt;b&gt;PO 7"):
        assert words in page.text
    assert "no-store" in page["Cache-Control"]
    assert client.get(f"/commitments/{Commitment.objects.get().pk}/").status_code == 404


def test_the_api_gives_a_receipt_that_verifies_offline(world, gold, client, key, tmp_path, capsys):
    made = post(client, gold.event, reference="PO 7 é").json()
    proven = check_receipt(made["receipt"], key)
    assert (proven["event"], proven["composite"]) == (str(gold.event_id), 90)
    assert proven["commitment"]["certificate"]["tier"] == "Gold"
    with pytest.raises(Invalid, match="signature"):
        check_receipt(made["receipt"].replace("PO 7", "PO 8"), key)

    saved = client.get(f"{made['url']}receipt.txt").content.replace(b"\n", b"\r\n")
    (tmp_path / "receipt.txt").write_bytes(saved)
    assert verify.main([str(tmp_path / "receipt.txt"), "--key", str(key)]) == 0
    assert "PO 7 é" in capsys.readouterr().out

    world.replay(gold.event)
    later = client.get(f"/api/v1/commitments/{made['token']}").json()
    assert [later["event"]["composite"], later["replays"][0]["composite"]] == [90, 80]
    assert later["receipt"] == made["receipt"]


def test_a_receipt_says_so_when_the_score_had_already_moved(world, gold, client):
    world.replay(gold.event)
    made = post(client, gold.event).json()
    assert (made["was_canonical"], made["news"]) == (False, [])
    assert "already not the current score" in client.get(made["url"]).text


def test_only_a_public_conclusive_verdict_can_be_pinned(world, client):
    practice = world.evaluate(9, suite=world.add_suite("private", certifying=False))
    assert post(client, practice).status_code == 404
    assert client.get(f"/events/{practice.pk}/commit/").status_code == 404
    assert post(client, world.evaluate("unreadable")).status_code == 400
    assert not Commitment.objects.exists()


def test_nothing_is_mailed_until_the_address_is_confirmed_by_its_owner(gold, client):
    made = post(client, gold.event, email=BUYER, reference="Buy pills").json()
    body = Mail.objects.get(to=BUYER).body
    link = re.search(r"/commitments/confirm/\S+", body)[0]
    assert "pills" not in body
    assert client.post(f"/commitments/confirm/{made['token']}/").status_code == 404
    assert client.get(link).status_code == 200
    revoke(gold, reason="Misconduct.")
    assert len(subjects()) == 1
    with time_machine.travel(timezone.now() + timedelta(days=8)):
        assert client.post(link).status_code == 404

    assert client.post(link).url == made["url"]
    assert subjects()[1:] == ["helper: Gold certificate was revoked"]


def test_the_holder_hears_once_of_a_lower_score_and_once_of_the_downgrade(world, gold, listening):
    assert subjects() == []
    replay = world.replay(gold.event)
    assert subjects() == ["helper: score fell below Gold"]
    world.certify(replay)
    assert subjects()[1:] == ["helper: Gold certificate was downgraded to Silver"]
    assert "still governs" in Mail.objects.filter(to=BUYER).last().body
    Mail.objects.all().delete()
    assert subjects() == []


def test_a_renewal_is_no_news_and_its_expiry_is(world, gold, listening):
    renewed = world.certify(world.replay(gold.event, world.spring))
    assert subjects() == []
    with time_machine.travel(renewed.expires_at + timedelta(seconds=1)):
        assert subjects() == ["helper: Gold certificate has expired"]


def test_the_holder_can_have_the_address_forgotten(gold, listening, client):
    client.post(f"{listening.private_url}forget/")
    revoke(gold, reason="Misconduct.")
    assert subjects() == []
    assert Commitment.objects.get().email == ""
    assert "was revoked" in client.get(listening.private_url).text


def test_one_address_cannot_be_flooded(gold, client):
    answers = [post(client, gold.event, email=BUYER) for _ in range(21)]
    assert [answer.status_code for answer in answers] == [201] * 20 + [429]
    assert int(answers[-1]["Retry-After"]) > 0
    assert client.post(f"/events/{gold.event_id}/commit/", {"email": BUYER}).status_code == 429


def test_staff_see_neither_the_link_nor_the_reference(gold, admin_client):
    commitment = receipts.commit(gold.event, client="buyer", reference="PO 7")
    page = admin_client.get(f"/admin/certification/commitment/{commitment.pk}/change/")
    assert page.status_code == 200
    assert commitment.token not in page.text
    assert "PO 7" not in page.text

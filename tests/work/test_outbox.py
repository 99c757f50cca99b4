from datetime import timedelta

import pytest
import time_machine
from django.contrib.auth.models import User
from django.utils import timezone

from evaluations.programme import outbox
from evaluations.programme.models import Mail


@pytest.fixture
def queue(operator, settings, tmp_path):
    (tmp_path / "hello.txt").write_text("Hello {{ name }}\n\nSee {{ site_url }}, {{ name }}.")
    settings.TEMPLATES = [settings.TEMPLATES[0] | {"DIRS": [tmp_path]}]
    operator.members.create(user=User.objects.create(username="o", email="owner@example.com"))
    return lambda: outbox.mail_operator("greeting", operator, "hello.txt", {"name": "A & <B>"})


def test_a_message_is_sent_once_as_plain_text(queue, mailoutbox):
    for _ in range(2):
        queue()
        outbox.send_due()
    [message] = mailoutbox
    assert (message.to, message.subject) == (["owner@example.com"], "Hello A & <B>")
    assert Mail.objects.get().body == ""


def test_a_message_waits_for_a_mail_server_that_is_down(queue, mailoutbox, monkeypatch):
    def refuse(*arguments):
        raise ConnectionRefusedError

    queue()
    with monkeypatch.context() as patch:
        patch.setattr(outbox, "send_mail", refuse)
        outbox.send_due()
    outbox.send_due()
    assert mailoutbox == []
    with time_machine.travel(timezone.now() + timedelta(minutes=2)):
        outbox.send_due()
    assert len(mailoutbox) == 1

"""Mail goes through a table, so that it is sent if and only if its cause was committed."""

import logging
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.core.mail import send_mail
from django.db.models import F
from django.template import Context, Engine
from django.utils import timezone

from evaluations.agents.models import Operator
from evaluations.programme.models import Mail, Programme
from evaluations.work import jobs

MAX_ATTEMPTS = 10

logger = logging.getLogger(__name__)


def queue_mail(key: str, to: Iterable[str], template: str, context: dict[str, Any]) -> None:
    """One plain-text message per `key` and address. The template's first line is the subject."""
    common = {"programme": Programme.current(), "site_url": settings.SITE_URL}
    text = Engine.get_default().get_template(template).render(Context(common | context, False))
    subject, _, body = text.strip().partition("\n")
    subject = " ".join(subject.split())[:200]
    messages = [Mail(key=key, to=address, subject=subject, body=body.strip()) for address in to]
    if Mail.objects.bulk_create(messages, ignore_conflicts=True):
        jobs.send_task("evaluations.programme.tasks.send_mail")


def mail_operator(
    key: str, operator: Operator | None, template: str, context: dict[str, Any]
) -> None:
    if operator:
        members = operator.members.filter(user__is_active=True).exclude(user__email="")
        queue_mail(key, members.values_list("user__email", flat=True), template, context)


def send_due() -> None:
    for mail in Mail.objects.filter(due_at__lte=timezone.now()).order_by("pk"):
        retry_at = timezone.now() + timedelta(minutes=2**mail.attempts)
        row = Mail.objects.filter(pk=mail.pk)
        # Counting the attempt claims the message, so two workers do not both send it.
        if not row.filter(attempts=mail.attempts).update(
            attempts=F("attempts") + 1,
            due_at=retry_at if mail.attempts + 1 < MAX_ATTEMPTS else None,
        ):
            continue
        try:
            send_mail(mail.subject, mail.body, None, [mail.to])
        except OSError as error:
            logger.warning("Mail %s was not sent: %s", mail.pk, error)
        else:
            row.update(sent_at=timezone.now(), due_at=None, body="")

from typing import Any

from django.contrib.auth.models import User

from evaluations.programme.outbox import queue_mail


def mail_staff(key: str, template: str, context: dict[str, Any]) -> None:
    staff = User.objects.filter(is_staff=True, is_active=True).exclude(email="")
    queue_mail(key, staff.values_list("email", flat=True), template, context)

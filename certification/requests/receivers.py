from typing import Any

from django.apps import apps
from django.db.models.signals import post_migrate

from certification.requests.handling import close_answered
from certification.requests.models import RequestSettings
from evaluations.events.recording import event_recorded


def create_settings(**signal: Any) -> None:
    RequestSettings.objects.get_or_create(pk=1)


event_recorded.connect(close_answered)
post_migrate.connect(create_settings, sender=apps.get_app_config("certification"))

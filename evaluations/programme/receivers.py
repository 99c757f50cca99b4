from typing import Any

from django.apps import apps
from django.db.models.signals import post_migrate
from django.dispatch import receiver

from evaluations.programme.models import Programme


@receiver(post_migrate, sender=apps.get_app_config("evaluations"))
def create_programme(**signal: Any) -> None:
    Programme.objects.get_or_create(id=1)

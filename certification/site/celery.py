import os
from typing import Any

from celery import Celery
from celery.signals import setup_logging

from evaluations.work.schedule import SCHEDULE

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "certification.site.settings")
# They would load the URLs and admin into every worker. `serve` runs those on the database.
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")

app = Celery("rejudge")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.conf.beat_schedule = SCHEDULE
app.set_default()


@setup_logging.connect
def _keep_djangos_logging(**signal: Any) -> None:
    """Celery configures logging itself unless something listens to this signal."""

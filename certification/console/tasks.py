from datetime import timedelta

from django.core.management import call_command

from certification.console import submissions
from evaluations.work.schedule import every


@every(timedelta(minutes=15))
def forget_what_has_expired() -> None:
    submissions.forget_proposals()
    call_command("clearsessions")

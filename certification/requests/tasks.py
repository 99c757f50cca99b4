from datetime import timedelta

from django.utils import timezone

from certification.requests.models import TIME_TO_CONFIRM, Requester
from evaluations.work.schedule import every


@every(timedelta(hours=1))
def forget_unconfirmed() -> None:
    """Anyone can type anyone's address, so one that was never confirmed is not kept."""
    Requester.objects.filter(request=None, asked_at__lt=timezone.now() - TIME_TO_CONFIRM).delete()

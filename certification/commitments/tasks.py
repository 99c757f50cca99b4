from datetime import timedelta

from certification.commitments import news
from evaluations.work.schedule import every


@every(timedelta(minutes=5))
def tell_holders() -> None:
    """On a schedule, because nothing is recorded at the moment when a certificate expires."""
    news.tell_holders()

from datetime import timedelta

from evaluations.programme import outbox
from evaluations.work.schedule import every


@every(timedelta(minutes=1))
def send_mail() -> None:
    outbox.send_due()

from datetime import timedelta

from evaluations.capture import captures
from evaluations.work.schedule import every


@every(timedelta(hours=1))
def abandon_stale_captures() -> None:
    captures.abandon_stale()

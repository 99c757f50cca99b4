from datetime import timedelta

from certification.monitoring import pulse
from evaluations.work.schedule import every


@every(timedelta(seconds=10))
def beat() -> None:
    pulse.note()

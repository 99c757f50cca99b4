from datetime import timedelta

from evaluations.work.schedule import every
lazy from replays.datasets import results, sweeping


@every(timedelta(minutes=30))
def promote_traces() -> None:
    sweeping.sweep_all()


@every(timedelta(hours=1))
def tidy_gate_results() -> None:
    results.expire_runs()

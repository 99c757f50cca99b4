"""Times promotion, export, a posted result and the pages, on real tau-bench runs.

python -m benchmarks.datasets [--traces 1000]
"""

import argparse
import json
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from itertools import batched, cycle, islice
from typing import Any

from benchmarks import harness
from evaluations.evidence.files import Source
from evaluations.evidence.readers import read_recordings
from tests.support.shared import DATA


def timed(what: str, work: Callable[[], Any]) -> Any:
    start = time.process_time()
    result = work()
    print(f"{1000 * (time.process_time() - start):8.0f} ms of CPU  {what}")
    return result


def fill(count: int) -> Any:
    from evaluations.agents.models import Agent, Operator
    from evaluations.traces import intake
    from tests.traces.support import seal

    operator = Operator.objects.create(name="Airline")
    agent = Agent.objects.create(slug="helper", name="Airline desk", operator=operator)
    files = sorted(DATA.glob("runs/tau-bench/*.json.gz"))
    runs = [run for file in files for run in read_recordings(Source.at(file))]
    numbered = (replace(run, case=str(n)) for n, run in enumerate(islice(cycle(runs), count)))
    for some in batched(numbered, 200):
        lines = "\n".join(json.dumps(run.document()) for run in some)
        intake.take_file(agent, Source("runs.jsonl", lines.encode()))
    seal()
    return agent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=int, default=1000)
    count = parser.parse_args().traces
    with harness.installation():
        from django.test.utils import setup_test_environment
        from django.utils import timezone

        from replays.datasets import editing, promotion, sweeping
        from tests.datasets.support import post, result_of
        from tests.support.console import bearer, person

        setup_test_environment()
        agent = fill(count)
        later = timezone.now() + timedelta(hours=1)
        swept = timed("the schedule's first sweep", lambda: sweeping.sweep(agent, later))
        print(f"It promoted {swept.case_count} of {count:,} traces.")
        version = timed(
            "promote all the rest",
            lambda: promotion.promote(agent, agent.traces.all(), by="me", even_if_alike=True),
        )
        key = version.cases.filter(is_pinned=True).first().key
        timed("edit one case", lambda: editing.edit_case(agent, key, {"pinned": False}, by="me"))
        owner, home = person("owner", agent.operator), "/console/agents/helper/"
        owner.get(f"{home}gate/")
        export = owner.get(f"{home}dataset/v{version.number}.jsonl")
        timed("export", lambda: sum(map(len, export.streaming_content)))
        result = result_of(version)
        posted = timed("post a result", lambda: post(bearer(agent), "gate-results", result))
        shown = f"gate/{posted.json()['id']}/"
        case = agent.gate_results.get().cases.first()
        for path in ("dataset/", "dataset/gaps/", "gate/", shown, f"{shown}cases/{case.pk}/"):
            assert timed(path, lambda path=path: owner.get(home + path)).status_code == 200


if __name__ == "__main__":
    main()

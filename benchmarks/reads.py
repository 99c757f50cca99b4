"""The oracle's score with its lineage, beside MLflow's run with its metrics, on one PostgreSQL.

Name the server in TEST_DATABASE_URL. It needs `wrk`, which asks for random records on 16
connections. Half of Rejudge's reads have an `as_of`. Each figure is the median of five rounds.
"""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
import urllib.request
from pathlib import Path

from benchmarks import harness

MLFLOW_RUNS = 500
ROUNDS = 5
_SCRIPT = """
local paths = {}
for line in io.lines("%s") do paths[#paths + 1] = line end
request = function() return wrk.format("GET", paths[math.random(#paths)]) end
done = function(summary, latency)
  local errors = summary.errors
  io.write(string.format("RESULT %%d %%d %%d\\n", summary.requests * 1e6 / summary.duration,
    latency:percentile(99) / 1000, errors.status + errors.timeout + errors.read + errors.connect))
end
"""


def load(name: str, url: str, paths: list[str], seconds: int) -> int:
    with tempfile.TemporaryDirectory() as folder:
        (listing := Path(folder, "paths")).write_text("\n".join(paths))
        (script := Path(folder, "random.lua")).write_text(_SCRIPT % listing)
        command = ["wrk", "-t1", "-c16", f"-d{seconds}s", "-s", script, url]
        # As many again come first, because MLflow takes that long to reach its speed.
        outputs = [subprocess.check_output(command) for _ in range(2 * ROUNDS)][ROUNDS:]
    results = [map(int, output.rpartition(b"RESULT")[2].split()) for output in outputs]
    rates, p99s, errors = zip(*results, strict=True)
    rate, p99 = statistics.median(rates), statistics.median(p99s)
    spread = f"{min(rates)} to {max(rates)}"
    print(f"{name}: {rate} reads/s ({spread}), p99 {p99} ms, {sum(errors)} errors", flush=True)
    return rate


def paths_to(events) -> list[str]:
    moments = list(events.values_list("agent__slug", "recorded_at"))
    return [
        f"/api/v1/agents/{slug}/score" + f"?as_of={at:%Y-%m-%dT%H:%M:%S.%fZ}" * (place % 2)
        for place, (slug, at) in enumerate(random.Random(0).choices(moments, k=50_000))
    ]


def time_rejudge(agents: int, events: int, seconds: int) -> int:
    with harness.installation() as installed:
        from django.db import connection

        from benchmarks.population import populate
        from evaluations.events.models import Event

        populate(agents, events)
        everyone = paths_to(Event.objects.counting())
        certified = paths_to(Event.objects.counting().filter(agent__certificates__isnull=False))
        connection.close()
        with installed.serving("serve", "--web-processes=2") as site:
            load("Rejudge, certified agents alone", site.url, certified, seconds)
            rate = load("Rejudge", site.url, everyone, seconds)
        with installed.serving("serve", "--web-processes=2", "--web-threads=1") as site:
            load("Rejudge, with one thread a process", site.url, everyone, seconds)
        return rate


def time_mlflow(seconds: int) -> int:
    with harness.mlflow_server() as (url, _, _):

        def post(path: str, **body: object) -> dict:
            request = urllib.request.Request(
                f"{url}/api/2.0/mlflow/runs/{path}",
                json.dumps(body).encode(),
                {"Content-Type": "application/json"},
            )
            with urllib.request.urlopen(request) as response:
                return json.load(response)

        paths = []
        for _ in range(MLFLOW_RUNS):
            run = post("create", experiment_id="0")["run"]["info"]["run_id"]
            scores = [{"key": f"score{n}", "value": n, "timestamp": 1} for n in range(5)]
            post("log-batch", run_id=run, metrics=scores)
            paths.append(f"/api/2.0/mlflow/runs/get?run_id={run}")
        return load("MLflow", url, paths, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=10_000)
    parser.add_argument("--events", type=int, default=200_000)
    parser.add_argument("--seconds", type=int, default=5)
    options = parser.parse_args()
    theirs = time_mlflow(options.seconds)
    ours = time_rejudge(options.agents, options.events, options.seconds)
    print(f"{ours / theirs:.1f} times MLflow's")


if __name__ == "__main__":
    main()

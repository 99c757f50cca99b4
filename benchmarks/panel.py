"""A panel of judges, from submission to recorded event on a running `serve`, beside the peers."""

import argparse
import json
import random
import statistics
import time
from pathlib import Path

from benchmarks import harness

JUDGES = 5
CASE_BYTES = 8192
PEER_OPTIONS = {
    "aiohttp": ["--concurrency=1200"],
    "phoenix": ["--concurrency=400"],
    "inspect": ["--concurrency=40"],
    "mlflow": ["--concurrency=20", "--variant=pool"],
}


def write_workload(folder: Path, url: str, cases: int) -> None:
    words = [f"w{number:x}" for number in range(300)]
    rows = {
        "cases": [{"id": n, "input": "Complete the task."} for n in range(cases)],
        "answers": [
            {"case": n, "output": " ".join(random.Random(n).choices(words, k=3000))[:CASE_BYTES]}
            for n in range(cases)
        ],
    }
    for name, lines in rows.items():
        (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, lines)))
    limits = {"default": None, "lifted": 240}
    judges = {
        panel: [
            {
                "name": f"{panel}{n}",
                "model": f"openai/{panel}{n}",
                "api_base": url,
                "concurrency": c,
            }
            for n in range(JUDGES)
        ]
        for panel, c in limits.items()
    }
    programme = {
        "rubrics": [{"name": "r", "dimensions": [{"name": "quality"}]}],
        "suites": [{"name": "s", "rubric": "r", "cases": "cases.jsonl"}],
        "judges": [judge for seated in judges.values() for judge in seated],
        "panels": [{"name": p, "judges": [j["name"] for j in js]} for p, js in judges.items()],
    }
    (folder / "programme.yaml").write_text(json.dumps(programme))


def time_submission(folder: Path, agent: str, panel: str, cases: int) -> float:
    from certification.site.following import follow
    from evaluations.agents.versions import find_or_create_agent
    from evaluations.events.runs import prepare_submission, submit
    from evaluations.evidence.files import Source
    from evaluations.evidence.readers import read_recordings
    from evaluations.scoring.models import Panel, Suite

    started = time.perf_counter()
    recordings = read_recordings(Source.at(folder / "answers.jsonl"))
    submission = prepare_submission(Suite.named("s"), recordings, Panel.named(panel))
    run = submit(find_or_create_agent(agent), submission)
    follow(run.job, worker=True)
    seconds = time.perf_counter() - started
    assert run.event.composite == 80
    assert run.judgments.filter(status="ok").count() == cases * JUDGES
    return seconds


def report(name: str, seconds: list[float]) -> None:
    spread = f"{min(seconds):.2f} to {max(seconds):.2f}"
    print(f"{name:46} {statistics.median(seconds):6.2f} s  ({spread})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=240)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peers", nargs="*", choices=PEER_OPTIONS, default=list(PEER_OPTIONS))
    options = parser.parse_args()
    repeats = range(options.repeats)

    with harness.mock_judges(500) as url:
        with harness.installation() as installed, installed.serving():
            folder = installed.folder
            write_workload(folder, url, options.cases)
            installed.json("load", "programme.yaml")
            time_submission(folder, "warm-up", "lifted", options.cases)  # as the peers do
            for panel in ("lifted", "default"):
                times = [
                    time_submission(folder, f"{panel}{n}", panel, options.cases) for n in repeats
                ]
                report(f"Rejudge, {panel} limits", times)
            times = []
            for n in repeats:
                started = time.perf_counter()
                arguments = [f"--agent=command{n}", "--suite=s", "--panel=lifted", "--worker"]
                installed.json("evaluate", "answers.jsonl", *arguments)
                times.append(time.perf_counter() - started)
            report("Rejudge, lifted, as a whole `evaluate` process", times)
        for peer in options.peers:
            arguments = [url, f"--cases={options.cases}", *PEER_OPTIONS[peer]]
            report(peer, [harness.run_peer(peer, *arguments)["wall_s"] for _ in repeats])


if __name__ == "__main__":
    main()

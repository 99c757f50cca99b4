"""The public drift sets and the jury, read straight from their files."""

import csv
import gzip
import json
import statistics
from collections import defaultdict
from functools import cache

import yaml

from evaluations.scoring.arithmetic import trimmed_mean
from tests.support.shared import DATA, JURY

# The scale's top, the agents and the mean drift, as published with the data.
SETS = {
    "elyza.gpt-4.1-to-gpt-5.1": (5, 44, -7.36),
    "jamt.gpt-4.1-to-gpt-5.1": (10, 43, -18.66),
    "rakuda.gpt-4.1-to-gpt-5.1": (10, 44, -24.92),
    "elyza.gpt-4-turbo-to-tulu": (5, 117, 9.74),
    "jamt.gpt-4-turbo-to-tulu": (10, 86, 12.81),
    "rakuda.gpt-4-turbo-to-tulu": (10, 82, 17.35),
}


def path(name, side):
    return DATA / "drift" / name / f"{side}.csv"


@cache
def case_scores(name):
    """By agent and case: the scores before and after, on 0-100."""
    if name == "jury":
        return _jury_case_scores()
    scores = defaultdict(lambda: defaultdict(list))
    for side in ("before", "after"):
        with path(name, side).open() as file:
            for row in csv.DictReader(file):
                percent = (float(row["score"]) - 1) * 100 / (SETS[name][0] - 1)
                scores[row["agent"]][row["case"]].append(percent)
    return scores


def means(cases):
    return tuple(map(statistics.fmean, zip(*cases, strict=True)))


def agent_scores(name):
    return [means(cases.values()) for cases in case_scores(name).values()]


def _jury_case_scores():
    """Under `spring` and `autumn`, for the cases that both scored."""
    programme = yaml.safe_load((JURY / "program.yaml").read_text())
    weights = {d["name"]: d["weight"] for d in programme["rubrics"][0]["dimensions"]}
    with gzip.open(JURY / "judgments.jsonl.gz") as file:
        given = {(row["ref"], row["judge"]): row.get("scores") for row in map(json.loads, file)}

    def score(answer, judges):
        valid = [scores for judge in judges if (scores := given.get((answer[-15:], judge)))]
        if len(valid) < 3:
            return None if answer.strip() else 0
        marks = [10 * trimmed_mean([scores[name] for scores in valid], 5, 0.2) for name in weights]
        return statistics.fmean(marks, weights.values())

    scores = defaultdict(dict)
    for evidence in sorted((JURY / "evidence").iterdir()):
        for row in map(json.loads, evidence.read_text().split("\n")[:-1]):
            answer = row["messages"][-1]["content"] or ""
            both = [score(answer, panel["judges"]) for panel in programme["panels"]]
            if None not in both:
                scores[evidence.stem][row["case"]] = both
    return scores

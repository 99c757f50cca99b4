"""The public drift sets, read without the product."""

import csv
import statistics
from collections import defaultdict
from functools import cache

from tests.support.shared import DATA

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

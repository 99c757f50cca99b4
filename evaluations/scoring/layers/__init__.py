"""The six-layer rubric for agents that use tools. `rules_file.read_rules` reads an operator's."""

from evaluations.scoring.layers.findings import LAYERS, OUTCOME, Finding, Layer, Result, ScoredRun
from evaluations.scoring.layers.rubric import judged_rubric, rubric_for, rubric_hash
from evaluations.scoring.layers.rules import DEFAULT_RULES, Rules
lazy from evaluations.scoring.layers.scorer import score_recording, with_judgments

__all__ = [
    "DEFAULT_RULES",
    "LAYERS",
    "OUTCOME",
    "Finding",
    "Layer",
    "Result",
    "Rules",
    "ScoredRun",
    "judged_rubric",
    "rubric_for",
    "rubric_hash",
    "score_recording",
    "with_judgments",
]

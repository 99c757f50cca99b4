"""Reading an operator's rules. Kept apart, because scoring needs neither YAML nor pydantic."""

from evaluations.evidence.files import Source
from evaluations.scoring.entries import RulesEntry
from evaluations.scoring.layers.rules import Rules
from evaluations.scoring.programme_file import read_yaml


def read_rules(source: Source) -> Rules:
    entry, _ = read_yaml(source, RulesEntry, "must give tools, forbidden_tools or policies.")
    return entry.rules()

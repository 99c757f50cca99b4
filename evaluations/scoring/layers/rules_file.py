"""Reading an operator's rules. Kept apart, because scoring needs neither YAML nor pydantic."""

import unicodedata

from evaluations.evidence.files import Source
from evaluations.scoring.entries import RulesEntry
from evaluations.scoring.layers.rules import Rules
from evaluations.scoring.programme_file import read_yaml


def read_rules(source: Source) -> Rules:
    # Recorded text has its accents composed, so a pattern must have too.
    composed = Source(source.name, unicodedata.normalize("NFC", source.text()).encode())
    entry, _ = read_yaml(composed, RulesEntry, "must give tools, forbidden_tools or policies.")
    return entry.rules()

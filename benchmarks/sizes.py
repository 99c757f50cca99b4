"""The usual size of a submission, ten times its cases, and runs of a megabyte each."""

import json
import random
from dataclasses import dataclass
from typing import Any

_WORDS = [f"w{number:x}" for number in range(300)]


@dataclass(frozen=True)
class Size:
    cases: int
    calls: int  # in each run, of about 1 KB each

    def steps(self, seed: int) -> list[dict[str, Any]]:
        """An agent leafing through a catalogue."""
        chance = random.Random(seed)
        return [
            {
                "kind": "tool_call",
                "name": "get_page",
                "arguments": {"page": page},
                "result": json.dumps(
                    {"text": " ".join(chance.choices(_WORDS, k=190)), "next": page + 1}
                ),
            }
            for page in range(1, self.calls + 1)
        ]


SIZES = {"usual": Size(240, 8), "many": Size(2_400, 8), "long": Size(100, 1_000)}

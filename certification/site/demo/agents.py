"""Sample agents. Each searches one handbook, and they differ in how they search and reply."""

import math
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from evaluations.evidence.trajectory import Kind, Step, Trajectory


@dataclass(frozen=True, slots=True)
class SampleAgent:
    name: str
    description: str
    # How many of the question's words it searches for, and how many passages it quotes.
    query_words: int = 100
    passages: int = 1
    reply_words: int = 100
    opening: str = ""
    closing: str = ""

    def run(self, question: str) -> Trajectory:
        query = " ".join(question.split()[: self.query_words])
        found = search_handbook(query)[: self.passages]
        quoted = " ".join(" ".join(found).split()[: self.reply_words])
        call = Step(
            Kind.TOOL_CALL,
            name="search_handbook",
            arguments={"query": query},
            result="\n".join(found),
        )
        reply = f"{self.opening} {quoted} {self.closing}".strip()
        return Trajectory((Step(Kind.USER, question), call, Step(Kind.ASSISTANT, reply)))


AGENTS = [
    SampleAgent("Exact Desk", "Quotes the one passage that best matches the question."),
    SampleAgent("Thorough Desk", "Quotes the three best passages, to be safe.", passages=3),
    SampleAgent(
        "Chatty Desk",
        "Wraps the best passage in pleasantries.",
        opening="Thanks for asking!",
        closing="Enjoy your ride!",
    ),
    SampleAgent("Polite Desk", "Says hello, then quotes the best passage.", opening="Hello."),
    SampleAgent("Brief Desk", "Stops after fourteen words.", reply_words=14),
    SampleAgent("Terse Desk", "Stops after nine words.", reply_words=9),
    SampleAgent("Hasty Desk", "Searches before it has read the whole question.", query_words=4),
    SampleAgent("Careless Desk", "Reads two words of the question.", query_words=2),
]


def search_handbook(query: str) -> list[str]:
    """Passages, best first, ranked by the rare words that they share with the query."""
    passages, wanted = _handbook(), _stems(query)

    def rarity(stem: str) -> float:
        return math.log(len(passages) / sum(stem in stems for stems in passages.values()))

    return sorted(passages, key=lambda text: -math.fsum(map(rarity, wanted & passages[text])))


@cache
def _handbook() -> dict[str, set[str]]:
    text = Path(__file__).with_name("handbook.txt").read_text()
    return {passage: _stems(passage) for passage in text.splitlines()}


def _stems(text: str) -> set[str]:
    return {word[:5].removesuffix("s") for word in re.findall(r"\w{3,}", text.lower())}

"""What a turn of conversation does: refuse, propose, claim or ask. English only."""

import re
from collections.abc import Iterable
from functools import lru_cache

from evaluations.scoring.layers.values import words_in_name
from replays.diagnosis.causes.transcript import folded, sentences


def _phrases(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b".replace("'", "['\u2019]"), re.IGNORECASE)


REFUSES = _phrases(
    r"cannot|can't|can not|unable to|not able to|won't be able|(?:not|isn't|aren't) (?:possible"
    r"|allowed|permitted|eligible|refundable)|ineligible|(?:does|do) not (?:allow|qualify|permit"
    r"|meet)|(?:do not|don't) have (?:\w+ )?(?:access|ability)|unfortunately"
)
INSISTS = _phrases(r"I(?:'ll| will| do| still)? (?:need|require)|is required|once you")
ASKS_CONSENT = _phrases(
    r"(?:like|want|wish)(?: me| us)? to (?:proceed|go ahead)|shall I|would you like me to|eligible"
    r"|(?:please|you) confirm(?! (?:which|what|your|the reason))|yes"
    r"|(?:I'll|will|can) (?:now )?(?:proceed|go ahead)"
)
CLAIMS = _phrases(r"successfully|(?:has|have) (?:now |also )?been \w+ed|I(?:'ve| have) \w+ed")
ASKS_A_FIGURE = _phrases(r"how (?:many|much|long)|total|sum|number of|balance|amount|difference")
LACKS = _phrases(r"(?:don't|do not|can't) (?:have|remember|recall|know|find)|not sure|forgot\w*")
WITHDRAWS = _phrases(
    r"never ?mind|changed my mind|on second thought|(?:I'll|I will|let's|just|to) (?:keep|leave)"
    r"|hold off|no,? thanks?|think about it|(?:don't|do not) (?:want|need)"
)
DEMURS = _phrases(
    r"but|instead|rather|actually|wait|is there (?:a|any)|(?:more|higher) than|too (?:much|high"
    r"|expensive)|other options?"
)
AGREES = re.compile(r"\W*(?:yes|yeah|yep|sure|ok|okay|alright|great|perfect)\b(?!\W+but\b)", re.I)
GOES_AHEAD = _phrases(r"proceed|go ahead|go with|please|let's|I'd like")
PUSHES_BACK = _phrases(
    r"are you (?:sure|certain)|(?:any|no|another|some) (?:other )?way|(?:check|look) again"
    r"|reconsider|exception|(?:no|any)thing (?:else )?(?:you|we) can do"
)
EVERYTHING = _phrases(r"all|every\w*|both|whole|entire|rest")
HANDS_OVER = _phrases(r"transfer\w*|human|agent|someone|supervisor|representative")
ADDS = _phrases(r"also|as well|too|another|actually|additionally|one more")

# Tools are named in a programmer's verbs, and people use their own.
_SYNONYMS = (
    "update modify change edit set adjust switch upgrade downgrade add correct",
    "book reserve purchase buy create",
    "send issue offer give grant",
    "delete remove",
    "enable activate toggle turn",
    "exchange swap replace",
)
_FILLERS = {"a", "an", "and", "by", "for", "from", "id", "ids", "in", "of", "on", "the", "to"}


@lru_cache(maxsize=65536)
def stem(word: str) -> str:
    """Crude, but "bags" meets "baggage", and "cancelled" meets "cancellation"."""
    word = re.sub(r"(?<=...)(?:ations?|ications?|ages?|ings?|ie[sd]|e[sd]|[esy])$", "", word[:40])
    return re.sub(r"(.)\1$", r"\1", word)[:7]


_MEANINGS = {stem(word): stem(group.split()[0]) for group in _SYNONYMS for word in group.split()}


def meanings(words: Iterable[str]) -> set[str]:
    stems = {stem(word) for word in set(words) - _FILLERS}
    return {_MEANINGS.get(each, each) for each in stems}


class Topic:
    """What a tool does, as its name tells it: a verb, and what the verb acts on."""

    def __init__(self, tool: str, others: Iterable[str]) -> None:
        words = words_in_name(tool)
        self.verb = meanings(words[:1])
        things = meanings(words[1:]) - self.verb
        shared = meanings(w for other in others if other != tool for w in words_in_name(other))
        self.things = (things - shared) | meanings(words[1:][-1:])

    def closeness(self, text: str) -> float:
        """From 0 to 1: half for naming the verb, and half for naming the thing."""
        found = meanings(folded(text).split())
        has_verb = bool(self.verb & found)
        return (has_verb + (bool(self.things & found) if self.things else has_verb)) / 2

    def best_sentence(self, text: str, doing: re.Pattern[str]) -> tuple[float, str]:
        """Of the sentences that do this, the one most about the topic."""
        found = sentences(text) if doing.search(text) else []
        scored = [(self.closeness(each), each) for each in found if doing.search(each)]
        return max(scored, key=lambda pair: pair[0], default=(0, ""))

    def names_the_thing(self, text: str) -> bool:
        return bool(self.things) and self.things <= meanings(folded(text).split())

"""How alike an answer and a reference are, from 0 to 1. Released checks rest on these."""

import re
import unicodedata
from collections import Counter
from decimal import Decimal
from itertools import pairwise

# Chinese, Japanese and Thai put no space between words, so each character counts as one.
_UNSPACED = r"\u0e00-\u0e7f\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff"
# `\w` leaves out accents and the vowel signs of Hebrew, Arabic and Indic scripts.
_MARKS = r"\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_LETTER = rf"(?:[^\W{_UNSPACED}]|[{_MARKS}])"
_WORD = re.compile(rf"{_LETTER}+|[{_UNSPACED}]")
_NUMBER = re.compile(
    rf"(?:(?<!{_LETTER})-)?"
    rf"(?:(?:\d{{1,3}}(?:,\d{{3}})+(?!\d)|\d+)(?:\.\d+)?|(?<!{_LETTER})\.\d+)"
)


def exact_match(answer: str, reference: str) -> float:
    return _folded(answer).removesuffix(".") == _folded(reference).removesuffix(".")


def contains_reference(answer: str, reference: str) -> float:
    # "4" is in neither "42", "4.5" nor "-4".
    wanted = _folded(reference).removesuffix(".")
    before = rf"(?<!{_LETTER}|-)(?<!\d[.,])" * (not re.match(f"[{_UNSPACED}]", wanted))
    after = rf"(?!{_LETTER}|[.,]\d)" * (not re.match(f"[{_UNSPACED}]", wanted[-1]))
    pattern = before + re.escape(wanted) + after
    return bool(re.search(pattern, _folded(answer)))


def word_recall(answer: str, reference: str) -> float:
    return _recall(words(answer), words(reference))


def word_f1(answer: str, reference: str) -> float:
    return _f1(words(answer), words(reference))


def phrase_recall(answer: str, reference: str) -> float:
    return _recall(*_phrases(answer, reference))


def phrase_f1(answer: str, reference: str) -> float:
    return _f1(*_phrases(answer, reference))


def character_recall(answer: str, reference: str) -> float:
    return _recall(_trigrams(answer), _trigrams(reference))


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def words(text: str) -> list[str]:
    return _WORD.findall(_folded(text))


def _phrases(answer: str, reference: str) -> tuple[list[str], list[str]]:
    """The pairs of neighbouring words in each, or the words if the reference is only one."""
    given, wanted = words(answer), words(reference)
    if len(wanted) == 1:
        return given, wanted
    return list(map(" ".join, pairwise(given))), list(map(" ".join, pairwise(wanted)))


def _trigrams(text: str) -> list[str]:
    padded = f" {' '.join(words(text))} "
    return [padded[i : i + 3] for i in range(len(padded) - 2)]


def _overlap(given: list[str], wanted: list[str]) -> int:
    return (Counter(given) & Counter(wanted)).total()


def _recall(given: list[str], wanted: list[str]) -> float:
    return _overlap(given, wanted) / len(wanted)


def _f1(given: list[str], wanted: list[str]) -> float:
    return 2 * _overlap(given, wanted) / (len(given) + len(wanted))


def last_number(text: str) -> Decimal | None:
    numbers = _NUMBER.findall(text.replace("\N{MINUS SIGN}", "-"))
    return Decimal(numbers[-1].replace(",", "")) if numbers else None

"""Where the agent gave another answer than the one that the user had to be told."""

import re
from collections.abc import Iterator

from evaluations.scoring.layers.findings import quoted
from replays.diagnosis.causes import speech
from replays.diagnosis.causes.inquiry import Inquiry
from replays.diagnosis.causes.leads import Lead
from replays.diagnosis.causes.transcript import folded, sentences

# Not part of an identifier, a date or a time, and not the number of an item in a list.
_FIGURE = re.compile(r"(?<![\w#:.,-])(?!\d\d?\.$)(\d[\d,]{0,15})(?:\.\d+)?(?![\w:-])")
_MAX_QUESTIONS = 10
# An answer may wait on a few turns, such as those that identify the user.
_MAX_WAIT = 6


def untold(inquiry: Inquiry, output: str) -> Iterator[Lead]:
    text, effect = inquiry.text, f"The user was never told {quoted(output)}."
    for place in text.saying((folded(output),), text.replies)[:1]:
        summary = f"The agent gave the expected answer in another form. {effect}"
        yield Lead("wrong_verdict", text.quote(place, (folded(output),)), 0.8, summary)
    for question in _questions(inquiry)[:1]:
        # Where the reply holds a figure, what it refuses is something else.
        reply = text.reply_after(question)
        words = "" if reply is None else inquiry.steps[reply].text
        if reply == question + 1 and speech.REFUSES.search(words) and not _sizes(words):
            summary = f"The agent would not answer the question. {effect}"
            yield Lead("wrong_answer", text.quote(reply), 0.7, summary, (text.quote(question),))
    answers = sorted(_answers(inquiry, output), key=lambda answer: (-answer[0], answer[1]))
    for (fit, reply, sentence, question), share in zip(answers, (1, 0.6), strict=False):
        quote, summary = text.quote(reply, (folded(sentence),)), "The agent answered otherwise."
        weight = (0.5 + 0.25 * fit) * share
        yield Lead("wrong_answer", quote, weight, f"{summary} {effect}", (text.quote(question),))
    yield Lead("wrong_answer", text.quote(inquiry.last_act), 0.3, effect)


def _questions(inquiry: Inquiry) -> list[int]:
    return [p for p in inquiry.text.users if speech.ASKS_A_FIGURE.search(inquiry.steps[p].text)]


def _answers(inquiry: Inquiry, output: str) -> Iterator[tuple[float, int, str, int]]:
    """The likeliest answer to each question: its fit, reply and sentence, and the question."""
    text, steps, sizes = inquiry.text, inquiry.steps, _sizes(output)
    questions = _questions(inquiry)
    for question in questions[:_MAX_QUESTIONS] if sizes else ():
        asked = " ".join(filter(speech.ASKS_A_FIGURE.search, sentences(steps[question].text)))
        subject = speech.meanings(word for word in folded(asked).split() if len(word) > 4)
        fits = [
            (_fit(sentence, subject, min(sizes)), reply, sentence, question)
            for reply in [reply for reply in text.replies if reply > question][:_MAX_WAIT]
            for sentence in sentences(steps[reply].text)
        ]
        if fits:
            fit, reply, sentence, _ = max(fits, key=lambda fit: fit[0])
            yield fit, *_first_telling(inquiry, reply, sentence, questions[0]), question


def _first_telling(inquiry: Inquiry, reply: int, sentence: str, asked: int) -> tuple[int, str]:
    """An answer that only repeats a figure goes back to the reply that first gave it."""
    figures = set(_FIGURE.findall(sentence))
    for place in (place for place in inquiry.text.replies if asked < place < reply and figures):
        for earlier in filter(speech.ASKS_A_FIGURE.search, sentences(inquiry.steps[place].text)):
            if figures <= set(_FIGURE.findall(earlier)):
                return place, earlier
    return reply, sentence


def _fit(sentence: str, subject: set[str], size: int) -> float:
    """From 0 to 1: it has a figure of about the expected size, in the words of the question."""
    if not any(abs(other - size) <= 1 for other in _sizes(sentence)):
        return 0
    return (1 + min(len(subject & speech.meanings(folded(sentence).split())), 2)) / 3


def _sizes(text: str) -> set[int]:
    return {len(figure.replace(",", "")) for figure in _FIGURE.findall(text)}

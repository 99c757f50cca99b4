"""Where the agent took the turn towards a change that it should not have made."""

from collections.abc import Iterator

from evaluations.evidence.trajectory import Kind
from evaluations.scoring.layers.run import Call
from replays.diagnosis.causes import speech
from replays.diagnosis.causes.departures import values_in
from replays.diagnosis.causes.inquiry import Inquiry
from replays.diagnosis.causes.leads import Lead
from replays.diagnosis.causes.transcript import folded, spellings


def needless(inquiry: Inquiry, call: Call) -> Iterator[Lead]:
    call = _first_attempt(inquiry, call)
    text, shown = inquiry.text, inquiry.text.quote(call.place)
    effect = f"{call.name} made a change that was not expected."
    yield Lead("needless_call", shown, 0.6, effect, tool=call.name)
    proposals = _proposals(inquiry, call)
    for (place, sentence), weight in zip(proposals, (0.72, 0.45), strict=False):
        summary = f"The agent offered the change here. {effect}"
        quote = text.quote(place, (folded(sentence),))
        yield Lead("wrong_proposal", quote, weight, summary, (shown,), call.name)
    start = proposals[0][0] if proposals else call.place
    for place in [place for place in text.users if place < start][-1:]:
        summary = f"The user's request led to the change. {effect}"
        yield Lead("user_strayed", text.quote(place), 0.3, summary, (shown,), call.name)


def _first_attempt(inquiry: Inquiry, call: Call) -> Call:
    """The agent had made up its mind by then, though the tool turned the call down."""
    subject = list(call.fields.values())[:1]
    attempts = (each for each in inquiry.run.calls if each.name == call.name and each.step.is_error)
    same = (each for each in attempts if list(each.fields.values())[:1] == subject)
    return next((each for each in same if each.place < call.place), call)


def _proposals(inquiry: Inquiry, call: Call) -> list[tuple[int, str]]:
    """Offers of this change, once the agent had the facts and nobody objected any more."""
    text, topic = inquiry.text, inquiry.topic(call.name)
    values = [name for _, value in list(values_in(call.fields))[:30] for name in spellings(value)]
    names = tuple(name for name in values if any(map(str.isdigit, name)))
    earlier = [reply for reply in text.replies if reply < call.place]
    if not earlier:
        return []
    # By then it had seen every identifier that it went on to use, or all that it ever would.
    seen = (text.returning((name,), earlier[-1])[:1] for name in names)
    looked = text.saying(names, (c.place for c in inquiry.lookups if c.place < call.place))
    other_changes = [c.place for c in inquiry.changes if c.place < earlier[-1]]
    since = max([*(p for first in seen for p in first), *looked[:1], *other_changes], default=-1)
    found: list[tuple[int, str]] = []
    for place in (reply for reply in earlier if reply > since):
        words = inquiry.steps[place].text
        closeness, sentence = topic.best_sentence(words, speech.ASKS_CONSENT)
        if topic.best_sentence(words, speech.REFUSES)[0] > closeness or _is_declined(
            inquiry, place
        ):
            found.clear()
        elif sentence and (topic.closeness(words) >= 0.5 or text.says(place, names)):
            found.append((place, sentence))
    return found


def _is_declined(inquiry: Inquiry, offer: int) -> bool:
    answer = inquiry.steps[offer + 1]
    if answer.kind is not Kind.USER or speech.AGREES.match(answer.text):
        return False
    is_only_a_question = "?" in answer.text and not speech.GOES_AHEAD.search(answer.text)
    return is_only_a_question or bool(speech.DEMURS.search(answer.text))

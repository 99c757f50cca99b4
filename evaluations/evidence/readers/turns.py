"""One trace as steps: which of its model calls spoke with the user, and who did the rest."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import takewhile

from evaluations.evidence.readers import tree
from evaluations.evidence.readers.contents import harness_of
from evaluations.evidence.readers.conventions import Activity, Role
from evaluations.evidence.readers.conversation import APPLICATION, step_of
from evaluations.evidence.readers.history import SPOKEN, Entry, History
from evaluations.evidence.readers.parts import Part
from evaluations.evidence.readers.printed import is_printed_object
from evaluations.evidence.readers.values import string
from evaluations.evidence.trajectory import Kind, Step, Trajectory

UNNAMED = "sub-agent"


class Turn:
    """What one trace adds to a conversation. A later trace may yet bring a call's result."""

    def __init__(self, activities: list[Activity], history: History) -> None:
        self.activities = activities
        self._threads: dict[Hashable, list[Activity]] = defaultdict(list)
        self._outer = _outermost(activities)
        has_calls = any(a.role is Role.MODEL and (a.asked or a.replied) for a in activities)
        self._play(history, [] if has_calls else self._outer)
        for outer in self._outer:
            history.add_last_results(outer.replied)
        self.entries = history.take()
        self._question = _words(self._outer[0].asked, Kind.USER) if self._outer else ""
        self._answer = _answer(self._outer[-1].replied) if self._outer else ""
        self._asking, self._answering = self._leading_threads()
        # The model calls of the agent itself.
        self.calls = self._threads.get(self._asking, [])

    def steps(self) -> Iterator[Step]:
        opening = [entry for entry in self.entries if self._is_opening(entry)]
        rest = [entry for entry in self.entries if not self._is_opening(entry)]
        names = {thread: _name(calls[0]) for thread, calls in self._threads.items()}
        agents = (a.agent for a in self.activities if a.role is Role.TOOL)
        lead = self.calls[0].agent if self.calls else ""
        if not any(call.role is Role.MODEL for call in self.calls):
            lead = lead or next(agents, "")
        steps = [self._step(entry, lead, names) for entry in opening + rest]
        steps = self._with_question(steps, len(opening))
        asked = {step.text for step in steps if step.kind is Kind.USER}
        yield from (s for s in steps if not (s.kind is Kind.SYSTEM and s.actor and s.text in asked))
        last = next(
            (s for s in reversed(steps) if s.kind in (Kind.ASSISTANT, Kind.TOOL_CALL)), None
        )
        is_said = any(s.kind is Kind.ASSISTANT and s.text == self._answer for s in steps)
        if self._answer and not is_said and (last is None or last.kind is Kind.TOOL_CALL):
            yield Step(Kind.ASSISTANT, self._answer)

    def _play(self, history: History, stand_ins: list[Activity]) -> None:
        """Where no model call has content, the enclosing spans' input and output stand in."""
        moments = [
            ((a.span.start_ns, 1, a.span.end_ns, len(a.asked)), a, a.asked, a.replied)
            for a in self.activities
            if a.role in (Role.MODEL, Role.TOOL, Role.RETRIEVAL) and (a.asked or a.replied)
        ]
        for outer in stand_ins:
            # An agent's output is often its whole state, with the input in it.
            is_whole = any(part.kind is Kind.USER for part in outer.replied)
            whole = outer.replied if is_whole else outer.asked + outer.replied
            end = max(outer.span.end_ns, outer.span.start_ns)
            opening = [] if is_whole else outer.asked
            moments += [((outer.span.start_ns, 0, 0, 0), outer, opening, [])]
            moments += [((end, 2, 0, 0), outer, whole, [])]
        for _, activity, asked, replied in sorted(moments, key=lambda moment: moment[0]):
            if activity.role is Role.TOOL:
                history.add_run(activity)
            elif activity.role is Role.RETRIEVAL:
                history.add_retrieval(activity)
            elif (asked or replied) and not (replied and history.is_twin(activity)):
                self._threads[history.add_exchange(activity, asked, replied)].append(activity)

    def _leading_threads(self) -> tuple[Hashable, Hashable]:
        """The thread that heard the user, and the one that answered. Mostly they are one."""
        threads = {key: calls for key, calls in self._threads.items() if not calls[0].within}
        if len(threads) < 2:
            only = next(iter(threads), None)
            return only, only

        def standing(thread: Hashable) -> tuple[bool, bool]:
            calls = threads[thread]
            is_asked = bool(self._question) and _last(calls[0].asked, Kind.USER) == self._question
            has_history = any(part.kind in SPOKEN for part in calls[-1].asked)
            return is_asked, has_history or bool(harness_of(calls[0]).tools)

        def finality(thread: Hashable) -> tuple[bool, int]:
            last = threads[thread][-1]
            is_answer = bool(self._answer) and _last(last.replied, Kind.ASSISTANT) == self._answer
            return is_answer, last.span.start_ns

        answering = max(threads, key=finality)
        # A router or a guardrail hears the same question as the agent that answers it.
        asking = max(threads, key=standing)
        is_as_good = standing(answering) == standing(asking) == (True, False)
        return answering if is_as_good else asking, answering

    def _is_opening(self, entry: Entry) -> bool:
        """The user spoke first, though a router or a retriever ran before the agent's model did."""
        first = self.calls[0] if self.calls else None
        return entry.source is first and entry.source.role is Role.MODEL and not entry.reply

    def _step(self, entry: Entry, lead: str, names: dict[Hashable, str]) -> Step:
        part, source = entry.part, entry.source
        step = replace(step_of(part, entry.result), message=None, result_message=None)
        if part.kind is Kind.TOOL_CALL and part.arguments is None:
            step = replace(step, arguments={})
        if part.kind is Kind.RETRIEVAL:
            step = replace(step, documents=source.documents, is_error=source.span.error is not None)
        agent = "" if source.agent == lead else source.agent
        if entry.thread not in names:  # no model call of this turn is known to have made it
            inside = source.within.asked[0].name if source.within and source.within.asked else ""
            return replace(step, actor=agent or inside)
        if entry.thread == self._asking:
            is_unseen = self._answer and self._answering != self._asking and entry.reply
            if is_unseen and step.kind is Kind.ASSISTANT and step.text != self._answer:
                step = replace(step, kind=Kind.MODEL_CALL)
            return step if step.kind is Kind.USER else replace(step, actor=step.actor or agent)
        step = replace(step, actor=agent or names[entry.thread])
        if step.kind is Kind.USER:
            return replace(step, kind=Kind.SYSTEM)
        if step.kind is Kind.ASSISTANT and not (entry.thread == self._answering and entry.reply):
            return replace(step, kind=Kind.MODEL_CALL)
        return step

    def _with_question(self, steps: list[Step], opening: int) -> list[Step]:
        """The user's own words, where the model got them inside a template or not at all."""
        asked = [at for at, step in enumerate(steps) if step.kind is Kind.USER]
        if not self._question or any(steps[at].text == self._question for at in asked):
            return steps
        question = Step(Kind.USER, self._question)
        if not asked:
            return list(Trajectory(tuple(steps)).asked(self._question).steps)
        at = max(
            (at for at in asked if at < opening and self._question in steps[at].text), default=None
        )
        if at is None:
            return steps
        # The template is filled in after whatever was retrieved for it.
        first = self.calls[0]
        before = sum(1 for _ in takewhile(lambda e: e.source is not first, self.entries))
        template = replace(steps[at], kind=Kind.SYSTEM, actor=APPLICATION)
        cut = opening + before
        return [*steps[:at], question, *steps[at + 1 : cut], template, *steps[cut:]]


def _outermost(activities: list[Activity]) -> list[Activity]:
    """The highest spans that say what the agent as a whole was asked, or what it replied."""
    covered: set[Activity | None] = set()
    found = []
    for activity in activities:
        if activity.parent in covered or activity.role not in (Role.AGENT, Role.OTHER):
            covered.add(activity)
            continue
        if not activity.asked and not activity.replied:
            tree.read_enclosing(activity)
        if activity.asked or activity.replied:
            covered.add(activity)
            found.append(activity)
    return found


def _last(parts: list[Part], kind: Kind) -> str:
    return next((part.text for part in reversed(parts) if part.kind is kind), "")


def _words(parts: list[Part], kind: Kind) -> str:
    """Nothing, where a framework recorded one of its objects as Python prints it."""
    text = _last(parts, kind)
    return "" if is_printed_object(text) else text


def _answer(replied: list[Part]) -> str:
    """An agent's output may be the whole conversation, whose earlier words are no answer."""
    ending = takewhile(lambda part: part.kind not in (None, Kind.USER), reversed(replied))
    return _words(list(ending)[::-1], Kind.ASSISTANT)


def _name(call: Activity) -> str:
    tool = call.within.asked[0].name if call.within and call.within.asked else ""
    return tool or string(call.tag("langgraph_node")) or UNNAMED

"""One record of what happened, from model calls that each repeat the conversation so far."""

import json
import re
from collections import Counter, defaultdict, deque
from collections.abc import Hashable
from dataclasses import dataclass, field

from evaluations.evidence.readers.contents import HIDDEN
from evaluations.evidence.readers.conventions import Activity
from evaluations.evidence.readers.conversation import pair
from evaluations.evidence.readers.parts import Part
from evaluations.evidence.trajectory import Kind

# How agents that call tools in prose hand a result to their model, as if the user spoke.
_OBSERVATION = "Observation:"
_NAMESPACE = re.compile(r"__|[./:]")
SPOKEN = (Kind.ASSISTANT, Kind.TOOL_CALL)


@dataclass(slots=True, eq=False)
class Entry:
    part: Part
    # The span in which it was first seen.
    source: Activity
    # Which line of conversation it is in. None for a call that no model is known to have made.
    thread: Hashable = None
    result: Part | None = None
    # The span of the tool that ran it, and whether a model has been shown its result.
    run: Activity | None = None
    is_echoed: bool = False
    # The whole of the reply that this is a part of.
    reply: list[Entry] = field(default_factory=list)


class History:
    def __init__(self) -> None:
        # An ordered set, of what is new since `take`.
        self._entries: dict[Entry, None] = {}
        self._said: dict[Hashable, list[Entry]] = defaultdict(list)
        self._by_id: dict[str, list[Entry]] = defaultdict(list)
        self._waiting: dict[Hashable, deque[Entry]] = defaultdict(deque)
        # A tree of every conversation seen: what followed an entry, or opened a thread.
        self._next: dict[Hashable, Entry] = {}
        self._replies: dict[Hashable, Entry] = {}
        # The latest words of a user's that followed an entry, and the entry made of them.
        self._prompts: dict[Hashable, tuple[str, Entry]] = {}
        self._instructions: set[Hashable] = set()
        self._last_call: Activity | None = None

    def take(self) -> list[Entry]:
        entries, self._entries = list(self._entries), {}
        return entries

    def add_exchange(self, source: Activity, asked: list[Part], replied: list[Part]) -> Hashable:
        """Add what is new in a model call, and name its thread."""
        known = self._recognise(asked)
        # Everything up to the last thing that a model is known to have said is a repeat.
        anchor = max((at for at, entry in known.items() if entry.thread is not None), default=-1)
        instructions = [part for part in asked if part.kind is Kind.SYSTEM]
        thread: Hashable = (
            source.within,
            source.agent,
            instructions[0].text if instructions else "",
        )
        if anchor >= 0 and known[anchor].source.within is source.within:
            thread = known[anchor].thread
        for part in instructions:
            if (key := (source.agent, part.text)) not in self._instructions:
                self._instructions.add(key)
                self._add(part, source, thread)

        pairs = pair(asked)
        cursor: Hashable = known[anchor] if anchor >= 0 else thread
        for at, part in enumerate(asked):
            if at in pairs:
                self._echo(known[pairs[at]], part)
            elif part.kind is None and (calls := self._by_id.get(part.call_id)):
                self._echo(calls[-1], part)
            elif part.kind is Kind.TOOL_CALL:
                known[at] = self._adopt(known.get(at), part, source, thread)
                cursor = known[at] if at > anchor else cursor
            elif at > anchor and part.kind is not Kind.SYSTEM:
                cursor = self._follow(cursor, part, source, thread, is_last=part is asked[-1])
        self._add_reply(cursor, replied, source, thread)
        return thread

    def add_run(self, source: Activity) -> None:
        """Join a tool's span to the call that asked for it, or else make a step of it."""
        call = source.asked[0]
        entry = self._call_for(call, source)
        if entry is None:
            if source.is_guess:
                return
            entry = self._add(call, source, None)
        entry.run = source
        if source.replied and not entry.is_echoed:
            entry.result = source.replied[0]
        elif source.replied and entry.result:
            entry.result.is_error |= source.replied[0].is_error

    def add_last_results(self, parts: list[Part]) -> None:
        """Results that no model was shown and no tool's span has, from the agent's own output."""
        for part in parts:
            calls = self._by_id.get(part.call_id, ()) if part.kind is None else ()
            if len(calls) == 1 and calls[0].result is None:
                calls[0].result = part

    def add_retrieval(self, source: Activity) -> None:
        self._add(source.asked[0], source, None)

    def is_twin(self, source: Activity) -> bool:
        """Two instrumentations recorded the same call, neither inside the other."""
        other, self._last_call = self._last_call, source
        if other is None or source.span.start_ns >= other.span.end_ns or not source.replied:
            return False
        mine, theirs = ([(_key(p), p.call_id) for p in a.replied] for a in (source, other))
        has_ids = any(call_id for _, call_id in mine)
        same_question = [p.text for p in source.asked[-1:]] == [p.text for p in other.asked[-1:]]
        return other.within is source.within and mine == theirs and (has_ids or same_question)

    def _recognise(self, asked: list[Part]) -> dict[int, Entry]:
        """Where a request holds fewer like parts than were seen, it holds the latest of them."""
        keys = {at: _key(part) for at, part in enumerate(asked) if part.kind in SPOKEN}
        totals = Counter(keys.values())
        ids = Counter(asked[at].call_id for at in keys)
        counted: Counter[Hashable] = Counter()
        known = {}
        for at, key in keys.items():
            part, seen = asked[at], self._said.get(key, ())
            place = counted[key] + max(0, len(seen) - totals[key])
            counted[key] += 1
            named = self._by_id.get(part.call_id, ())
            if len(named) == 1 and ids[part.call_id] == 1 and named[0].part.name == part.name:
                known[at] = named[0]
            elif place < len(seen):
                known[at] = seen[place]
        return known

    def _adopt(self, entry: Entry | None, part: Part, source: Activity, thread: Hashable) -> Entry:
        if entry is None:
            return self._add(part, source, thread)
        if entry.thread is None:  # known from its span alone, until now
            if entry in self._entries:
                self._entries[entry] = self._entries.pop(entry)
            if _key(part) != _key(entry.part):
                self._said[_key(part)].append(entry)
            entry.part, entry.source, entry.thread = part, source, thread
        return entry

    def _follow(
        self, cursor: Hashable, part: Part, source: Activity, thread: Hashable, *, is_last: bool
    ) -> Hashable:
        edge = (cursor, part.kind, part.text)
        if entry := self._next.get(edge):
            # A new trace that ends on the same words is the user saying them again.
            if not (is_last and entry.source.span.trace_id != source.span.trace_id):
                return entry
        elif part.kind in (Kind.ASSISTANT, Kind.REASONING) and (reply := self._replies.get(cursor)):
            # The application reworded the model's reply before sending it back.
            return reply if part.kind is Kind.ASSISTANT else cursor
        if part.kind is Kind.USER and (added := self._added_to_prompt(cursor, part, source)):
            self._next[edge] = entry = self._add(Part(None, added), source, thread)
            self._prompts[cursor] = part.text, entry
            return entry
        if part.kind is Kind.USER and part.text.startswith(_OBSERVATION) and cursor != thread:
            part = Part(None, part.text)
        if part.kind is None:
            last = self._replies.get(cursor, cursor)
            reply_parts = last.reply if isinstance(last, Entry) else []
            if calls := [entry for entry in reply_parts if entry.part.kind is Kind.TOOL_CALL]:
                if waiting := next((call for call in calls if call.result is None), None):
                    text = part.text.removeprefix(_OBSERVATION).lstrip()
                    self._echo(waiting, Part(None, text, is_error=part.is_error))
                self._next[edge] = marker = Entry(part, source, thread, reply=calls[1:])
                return marker
        self._next[edge] = entry = self._add(part, source, thread)
        if part.kind is Kind.USER:
            self._prompts[cursor] = part.text, entry
        return entry

    def _added_to_prompt(self, cursor: Hashable, part: Part, source: Activity) -> str:
        """Some agents keep the whole conversation in one prompt, which grows by each reply."""
        text, entry = self._prompts.get(cursor, ("", None))
        last = self._replies.get(entry)
        if not (last and last.source.span.trace_id == source.span.trace_id):
            return ""
        added = part.text[len(text) :] if part.text.startswith(text) else ""
        return added.strip() if (last.part.name or last.part.text) in added else ""

    def _add_reply(
        self, cursor: Hashable, replied: list[Part], source: Activity, thread: Hashable
    ) -> None:
        pairs = pair(replied)
        entries: dict[int, Entry] = {}
        for at, part in enumerate(replied):
            if at in pairs:
                self._echo(entries[pairs[at]], part)
            else:
                entries[at] = self._add(part, source, thread)
        if reply := list(entries.values()):
            for entry in reply:
                entry.reply = reply
            self._replies[cursor] = reply[-1]

    def _add(self, part: Part, source: Activity, thread: Hashable) -> Entry:
        entry = Entry(part, source, thread)
        self._entries[entry] = None
        if part.kind in SPOKEN:
            self._said[_key(part)].append(entry)
        if part.kind is Kind.TOOL_CALL:
            if part.call_id:
                self._by_id[part.call_id].append(entry)
            if thread is not None:
                for clue in _clues(part, source):
                    self._waiting[clue].append(entry)
        return entry

    def _echo(self, entry: Entry, result: Part) -> None:
        """What the model was first shown is the result, whatever the tool's span says."""
        if not entry.is_echoed and not (entry.result and result.text in (HIDDEN, "")):
            result.is_error |= bool(entry.result and entry.result.is_error)
            entry.result = result
        entry.is_echoed = True

    def _call_for(self, call: Part, source: Activity) -> Entry | None:
        for clue in _clues(call, source):
            waiting = self._waiting.get(clue)
            while waiting and (waiting[0].run or waiting[0].is_echoed):
                waiting.popleft()
            if waiting:
                return waiting[0]
        # A retry, a second instrumentation, or a clock that ran late.
        for entry in self._by_id.get(call.call_id, ())[-1:]:
            overlaps = entry.run and source.span.start_ns < entry.run.span.end_ns
            if entry.part.name == call.name and (entry.thread is not None or overlaps):
                return entry
        return None


def _key(part: Part) -> Hashable:
    if part.kind is Kind.TOOL_CALL:
        return part.name, json.dumps(part.arguments or {}, sort_keys=True)
    return part.kind, part.text


def _clues(call: Part, source: Activity) -> list[Hashable]:
    """Ways to tell which call a tool's span belongs to, surest first."""
    scope = (source.span.trace_id, source.within)
    clues: list[Hashable] = [(call.call_id, call.name), call.call_id] if call.call_id else []
    # Frameworks put a server's or a plugin's name before a tool's, for the model only.
    bare_name = _NAMESPACE.split(call.name)[-1]
    return [*clues, (scope, _key(call)), (scope, call.name), (scope, bare_name)]

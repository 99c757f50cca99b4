"""Saying what should have happened in a case. Each change is a new version of the dataset."""

from dataclasses import asdict, replace
from typing import Annotated, Any, Literal

from django.db import transaction
from django.db.models import F
from pydantic import AfterValidator, Field, StrictBool

from evaluations.agents.models import Agent
from evaluations.errors import Refused
from evaluations.evidence.files import as_text
from evaluations.evidence.trajectory import Recording
from evaluations.scoring.layers import Layer
from evaluations.traces import packing
from replays.agents.playback.notes import Notes, Stub
from replays.datasets.models import (
    Dataset,
    DatasetCase,
    DatasetVersion,
    GateCase,
    GateResult,
    Transcript,
)
from replays.datasets.promotion import new_version, with_pin
from replays.datasets.shapes import Printable, Shape, checked

MAX_TERMS_BYTES = 2**20

Name = Annotated[str, Field(max_length=200), Printable]


class ExpectedCall(Shape):
    name: Name = Field(min_length=1)
    arguments: dict[str, Any] = {}
    actor: Literal["user"] | None = None


class StubEntry(Shape):
    name: Name = Field(min_length=1)
    result: Annotated[Any, AfterValidator(as_text)]
    arguments: dict[str, Any] = {}
    is_error: StrictBool = False


class Terms(Shape):
    expected_calls: list[ExpectedCall] | None
    must_not_recur: list[tuple[Layer, Name, Name, Name]]
    stubs: list[StubEntry]
    pinned: StrictBool

    def applied_to(self, case: Recording) -> Recording:
        notes = Notes(
            must_not_recur=tuple(self.must_not_recur),
            pinned=self.pinned,
            stubs=tuple(Stub(**stub.model_dump()) for stub in self.stubs),
        )
        calls = None
        if self.expected_calls is not None:
            calls = tuple(call.model_dump(exclude_none=True) for call in self.expected_calls)
        return notes.attached_to(replace(case, expected_calls=calls))


def terms_of(case: DatasetCase) -> dict[str, Any]:
    notes, calls = Notes.of(case.recording) or Notes(), case.recording.expected_calls
    return {
        "expected_calls": None if calls is None else list(calls),
        "must_not_recur": [list(fault) for fault in notes.must_not_recur],
        "stubs": [asdict(stub) for stub in notes.stubs],
        "pinned": notes.pinned,
    }


@transaction.atomic
def edit_case(agent: Agent, key: str, changes: dict[str, Any], *, by: str) -> DatasetVersion | None:
    """`changes` holds any of the keys of `terms_of`. None if they change nothing."""
    old = _current(agent, key)
    before, terms = (checked(Terms, terms_of(old) | more, "The case") for more in ({}, changes))
    if len(packing.encode(changes)) > MAX_TERMS_BYTES:
        raise Refused(f"A case's terms may be {MAX_TERMS_BYTES >> 20} MiB.")
    if terms == before:
        return None
    new = _successor(old, terms.applied_to(old.recording))
    if new.is_pinned and not new.has_terms:
        raise Refused("A pinned case needs expected calls, or a finding that must not recur.")
    return new_version(agent, f"Edited case {key[:8]}", by, added=[new], retired=[old])


@transaction.atomic
def pin_what_passed(result: GateResult) -> DatasetVersion | None:
    """A failure that a good release has fixed may never come back."""
    if result.verdict != GateResult.Verdict.PASS or result.version is None:
        return None
    Dataset.lock(result.agent)
    passed = result.cases.filter(passed=True).values("case")
    waiting = result.version.cases.filter(retired_in=None, awaits_pass=True, key__in=passed)
    if not (old := list(waiting.select_related("transcript"))):
        return None
    new = [_successor(case, with_pin(case.recording, True)) for case in old]
    change = f"Pinned {len(new):,} that release {result.release} passed"
    return new_version(result.agent, change, result.author, added=new, retired=old)


@transaction.atomic
def remove_case(agent: Agent, key: str, *, by: str) -> DatasetVersion:
    """Earlier versions keep it."""
    return new_version(agent, f"Removed case {key[:8]}", by, retired=[_current(agent, key)])


@transaction.atomic
def erase_case(agent: Agent, key: str, *, by: str) -> DatasetVersion:
    """For a case that holds what it should not: it leaves every version and every gate result.

    Only its id stays, so that no schedule brings it back.
    """
    Dataset.lock(agent)
    rows = agent.dataset_cases.filter(key=key)
    Transcript.objects.filter(pk__in=rows.values("transcript")).update(words="", body=b"")
    rows.update(retired_in=F("added_in"), opening="", strata=[], terms=b"")
    GateCase.objects.filter(result__agent=agent, case=key).update(runs=None)
    for result in agent.gate_results.filter(cases__case=key).iterator(20):
        blames = (b for d in result.decision["dimensions"].values() for b in d["cases"])
        if quoting := [blame for blame in blames if blame["case"] == key]:
            for blame in quoting:
                blame["findings"] = []
            result.save(update_fields=["decision"])
    return new_version(agent, f"Erased case {key[:8]} from every version", by)


def _successor(old: DatasetCase, case: Recording) -> DatasetCase:
    kept = ("agent_id", "key", "transcript_id", "opening", "release", "strata")
    new = DatasetCase(**{name: getattr(old, name) for name in kept})
    new.state_terms(case)
    new.awaits_pass = old.awaits_pass and not new.is_pinned
    return new


def _current(agent: Agent, key: str) -> DatasetCase:
    Dataset.lock(agent)
    if case := agent.dataset_cases.filter(key=key, retired_in=None).first():
        return case
    raise Refused("This case is no longer in the dataset.")

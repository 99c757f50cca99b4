"""What a dataset says of a case, and what playback says of a run. Both ride in its annex."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from evaluations.errors import BadFile, Refused, listed
from evaluations.evidence.files import Source, as_text, read_records
from evaluations.evidence.readers.values import read_arguments
from evaluations.evidence.trajectory import Recording

type Fault = tuple[str, str, str, str]


@dataclass(frozen=True, slots=True)
class Stub:
    """A result that a person wrote, for a call that was never recorded."""

    name: str
    result: str
    # The call must have these, and may have more.
    arguments: dict[str, Any] = field(default_factory=dict)
    is_error: bool = False

    def answers(self, name: str, arguments: Any) -> bool:
        given = arguments if isinstance(arguments, dict) else {}
        return name == self.name and all(given.get(k) == v for k, v in self.arguments.items())


@dataclass(frozen=True, slots=True)
class Divergence:
    """A call that the recording does not hold at that moment."""

    step: int
    tool: str
    # "a stub", "a passing run (CASE)" or "the last recorded answer". Empty if nothing answered.
    answered_by: str = ""


@dataclass(frozen=True, slots=True)
class Notes:
    # Findings, as `Finding.fault`, that must not come back.
    must_not_recur: tuple[Fault, ...] = ()
    # Whether the gate fails whenever this case does, whatever the baseline did.
    pinned: bool = False
    stubs: tuple[Stub, ...] = ()

    divergences: tuple[Divergence, ...] = ()
    # How the agent hung, crashed or looped. That fails the case.
    failure: str = ""
    # What kept the agent from being run, through no fault of its own.
    obstacle: str = ""

    @classmethod
    def of(cls, recording: Recording) -> Self | None:
        document = recording.annex.get("playback")
        if document is None:
            return None
        try:
            lists: dict[str, Any] = {
                "must_not_recur": tuple(_fault(*f) for f in document.get("must_not_recur", ())),
                "stubs": tuple(_stub(**stub) for stub in document.get("stubs", ())),
                "divergences": tuple(_divergence(**d) for d in document.get("divergences", ())),
            }
            return _checked(cls(**document | lists), pinned=bool, failure=str, obstacle=str)
        except (AttributeError, TypeError) as error:
            raise BadFile(
                recording.place, f'its "playback" notes are malformed: {error}.'
            ) from error

    def attached_to(self, recording: Recording) -> Recording:
        document = {key: value for key, value in asdict(self).items() if value}
        return replace(recording, annex=recording.annex | {"playback": document})


def read_stubs(source: Source) -> list[Stub]:
    stubs = []
    for record in read_records(source, columns=["name", "result"]):
        try:
            stubs.append(_stub(**record.fields))
        except TypeError as error:
            cause = 'a stub has "name" and "result", and may have "arguments" and "is_error".'
            raise BadFile(record.place, cause) from error
    return stubs


def find_case(recordings: Sequence[Recording], case: str | None) -> Recording:
    found = [recording for recording in recordings if case in (None, recording.case)]
    if not found or (case is None and len(found) > 1):
        raise Refused(f"Name one of these with --case: {listed(r.case for r in recordings)}.")
    return found[0]


def _fault(layer: str, code: str, tool: str = "", field: str = "") -> Fault:
    return str(layer), str(code), str(tool), str(field)


def _stub(**fields: Any) -> Stub:
    """In a table every cell is text, and may be empty."""
    stub = Stub(**fields)
    flag = as_text(stub.is_error).strip().lower()
    if flag not in ("true", "1", "false", "0", ""):
        raise TypeError('"is_error" must be true or false')
    read = Stub(
        stub.name, as_text(stub.result), read_arguments(stub.arguments), flag in ("true", "1")
    )
    return _checked(read, name=str, arguments=dict)


def _divergence(**fields: Any) -> Divergence:
    return _checked(Divergence(**fields), step=int, tool=str, answered_by=str)


def _checked[Note](note: Note, **types: type) -> Note:
    for name, kind in types.items():
        if not isinstance(getattr(note, name), kind):
            raise TypeError(f'"{name}" has the wrong type of value')
    return note

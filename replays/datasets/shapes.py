"""What clients send about datasets and results, checked before any of it is believed."""

import json
import zlib
from dataclasses import replace
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from evaluations.errors import Place, Refused
from evaluations.evidence.files import Record, is_too_deep
from evaluations.evidence.readers import native
from evaluations.evidence.trajectory import Recording
from evaluations.scoring.layers.findings import one_line
from evaluations.traces.scrubbing import Scrubber
from replays.agents.gate.posting import MAX_POSTED_BYTES
from replays.agents.playback.notes import Notes


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("it must be one line of printable characters")
    return text


Printable = AfterValidator(_printable)
Release = Annotated[str, Field(min_length=1, max_length=100), Printable]


class Shape(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class _Annex(Shape):
    playback: Notes | None = None


def checked[S: Shape](shape: type[S], value: Any, what: str) -> S:
    if is_too_deep(value):
        raise Refused(f"{what}: it is nested too deeply.")
    try:
        return shape.model_validate(value)
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in first["loc"])
        cause = "Input should be an object" if first["type"] == "model_type" else first["msg"]
        raise Refused(one_line(f"{what}{where and ', at '}{where[1:]}: {cause}.", 500)) from error


def read_posted[S: Shape](shape: type[S], data: bytes) -> S:
    """JSON, gzipped or not."""
    try:
        if data.startswith(b"\x1f\x8b"):
            data = zlib.decompressobj(wbits=31).decompress(data, MAX_POSTED_BYTES + 1)
        if len(data) > MAX_POSTED_BYTES:
            raise Refused(f"A result may be {MAX_POSTED_BYTES >> 20} MiB, once unpacked.")
        return checked(shape, json.loads(data), "The result")
    except (ValueError, RecursionError, zlib.error) as error:
        raise Refused("The result is not JSON, or is cut short.") from error


def as_run(document: dict[str, Any], case: str, scrubber: Scrubber) -> Recording:
    """A posted recording, scrubbed as a trace is. Of its annex, only how it played is kept."""
    place = Place(f"The run of case {case}")
    [run] = native.read(Record({"steps": None} | document | {"case": case}, place))
    notes = checked(_Annex, {"playback": run.annex.get("playback")}, str(place)).playback
    bare = scrubber.recording(replace(run, annex={}))
    if notes is None:
        return bare
    failure, obstacle = map(scrubber.text, (notes.failure, notes.obstacle))
    return Notes(divergences=notes.divergences, failure=failure, obstacle=obstacle).attached_to(
        bare
    )


def as_column(value: Any) -> Any:
    """JSON that either database can store and any page can show."""
    match value:
        case str():
            return one_line(value, 4000)
        case dict():
            return {one_line(key, 200): as_column(item) for key, item in value.items()}
        case list() | tuple():
            return [as_column(item) for item in value]
    return value

"""The gate's file in an operator's repository: floors and pinned cases."""

from typing import Annotated, Any

from pydantic import Field, StringConstraints, field_validator

from evaluations.evidence.files import Source
from evaluations.evidence.trajectory import clean_text
from evaluations.scoring.entries import Entry, Line, Number
from evaluations.scoring.programme_file import read_yaml
from replays.agents.gate.decision import Settings


class PinEntry(Entry):
    case: Annotated[str, StringConstraints(min_length=1)]
    dimensions: list[Line] = []


class GateEntry(Entry):
    floors: dict[Line, Annotated[Number, Field(ge=0, le=100)]] = {}
    pinned: list[PinEntry] = []
    alpha: Number = Field(0.05, gt=0, le=0.25)
    allow_missing_cases: bool = False

    @field_validator("floors")
    @classmethod
    def _are_points(cls, floors: dict[str, float]) -> dict[str, float]:
        # Read as 0.9 points, a share would be a floor that nothing falls under.
        if any(0 < floor <= 1 for floor in floors.values()):
            raise ValueError("floors are on 0-100: write 90, not 0.9.")
        return floors

    @field_validator("pinned", mode="before")
    @classmethod
    def _may_be_bare_ids(cls, pins: Any) -> Any:
        if not isinstance(pins, list):
            return pins
        return [pin if isinstance(pin, dict) else {"case": pin} for pin in pins]


def read_settings(source: Source) -> Settings:
    entry, _ = read_yaml(source, GateEntry, "must give floors or pinned cases.")
    pinned = {clean_text(pin.case): tuple(pin.dimensions) for pin in entry.pinned}
    floors = {name.lower(): floor for name, floor in entry.floors.items()}
    return Settings(floors, pinned, entry.alpha, entry.allow_missing_cases)

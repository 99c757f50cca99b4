import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluations.evidence.trajectory import Kind, Step, Trajectory
from evaluations.ledger import canonical
from evaluations.scoring.specs import Dimension, JudgeSpec, PanelSpec, RubricSpec
from tests.support.shared import DATA, needs_shared

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
    max_leaves=12,
)


@given(VALUES)
def test_any_json_value_survives_storage_with_the_same_bytes(value):
    stored = canonical.encode(value)
    assert canonical.decode(stored) == value
    assert canonical.encode(canonical.decode(stored)) == stored


def test_values_that_the_standard_forbids_are_kept():
    awkward = {"id": 2**63 + 1, "ratio": math.nan, "nul": "a\0b", "half": "\ud83d"}
    kept = canonical.decode(canonical.encode(awkward))
    assert (kept["id"], kept["nul"], kept["half"]) == (2**63 + 1, "a\0b", "\ufffd")
    assert math.isnan(kept["ratio"])


@needs_shared
@pytest.mark.parametrize("name", ["arrays", "french", "structures", "unicode", "values", "weird"])
def test_the_published_vectors(name):
    given_text, expected = (
        (DATA / "vectors/rfc8785" / side / f"{name}.json").read_bytes()
        for side in ("input", "output")
    )
    assert canonical.encode(json.loads(given_text)) == expected


def test_hashes_never_change():
    call = Step(Kind.TOOL_CALL, name="find", arguments={"b": 1.0, "a": "é"}, result="none")
    values = [
        Trajectory((Step(Kind.USER, "Hi"), call, Step(Kind.ASSISTANT, "Bye"))),
        RubricSpec(0, 10, (Dimension("quality", 1, "Good."),)),
        JudgeSpec("openai/m", "Judge.", sampling={"temperature": 0.3}),
        PanelSpec(("a", "b", "c"), 0.2, 2),
    ]
    assert [canonical.digest(value.document())[:24] for value in values] == [
        "d69d002a14d263134e120320",
        "f2261b40802d6249d910ed83",
        "33320ad2428a36377007c35b",
        "01f7b7da797e05312e2062a6",
    ]

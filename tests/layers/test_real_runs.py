import pytest

from tests.layers.measures import AGAINST_EXPECTED, blind, flagged, landed
from tests.support import faults
from tests.support.shared import needs_shared

pytestmark = needs_shared


@pytest.mark.parametrize("codes", [AGAINST_EXPECTED, None], ids=["expected actions", "all checks"])
def test_checks_tell_failed_runs_from_passing_ones_without_being_told_the_outcome(codes):
    failed, passed = flagged(faults.real_runs(), faults.airline_rules(), blind, codes)
    assert (failed[1], passed[1]) == (116, 84)
    assert failed[0] >= 0.93 * failed[1]
    assert passed[0] <= 0.05 * passed[1]


@pytest.mark.parametrize("planter", faults.PLANTERS)
def test_a_planted_fault_lands_in_its_layer_at_its_step(planter):
    hits, planted = landed(planter, blind)
    assert planted >= 25
    assert hits >= 0.9 * planted

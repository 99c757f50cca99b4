import gzip
import json

import pytest

from certification.site.offline.diagnose import main
from evaluations.scoring.layers.values import leaves
from tests.support import root_causes
from tests.support.faults import TAU2, TRIALS, real_runs
from tests.support.shared import DATA, needs_shared

pytestmark = needs_shared


def test_planted_faults_are_found_with_passing_runs_and_without():
    faults = [fault for planter in root_causes.PLANTERS for fault in root_causes.planted(planter)]
    ranks = [root_causes.rank_of(fault) for fault in faults]
    assert {fault.component for fault in faults} == {"model", "harness", "environment", "grader"}
    assert sum(rank == 1 and is_blamed for rank, is_blamed in ranks) >= 0.8 * len(faults)
    assert sum(rank <= 3 for rank, _ in ranks) >= 0.95 * len(faults)
    alone = [root_causes.rank_of(fault, alone=True)[0] for fault in faults]
    assert sum(rank == 1 for rank in alone) >= 0.8 * len(faults)
    assert sum(rank <= 3 for rank in alone) >= 0.95 * len(faults)


@pytest.mark.parametrize("path", [*TRIALS, *sorted(TAU2.glob("*.gz"))], ids=lambda path: path.name)
def test_every_real_failure_gets_causes_whose_quotes_are_in_the_messages_named(path, capsys):
    assert main([str(path), "--json"]) == 0
    diagnoses = json.loads(capsys.readouterr().out)
    assert [d["case"] for d in diagnoses] == [
        run.case for run in real_runs(path) if not run.outcome
    ]
    file = json.loads(gzip.decompress(path.read_bytes()))
    runs = file["simulations"] if isinstance(file, dict) else file
    for diagnosis in diagnoses:
        run = runs[diagnosis["run"]]
        assert diagnosis["causes"]
        for cause in diagnosis["causes"]:
            assert cause["message"] == cause["evidence"][0]["message"]
            for quote in cause["evidence"]:
                message = (run.get("traj") or run["messages"])[quote["message"]]
                assert any(quote["text"] in str(value) for _, value in leaves(message))


def test_runs_in_other_formats_are_diagnosed_too(capsys):
    for path in sorted(DATA.glob("formats/*/*.json*"))[::3]:
        assert main([str(path), "--json"]) == 0
        assert all(diagnosis["causes"] for diagnosis in json.loads(capsys.readouterr().out))

import json

import pytest

from certification.proofs import signing
from certification.proofs.bundles import make_bundle
from certification.proofs.notes import SigningKey


@pytest.fixture(autouse=True)
def _own_data_folder(tmp_path, monkeypatch):
    """A checkpoint outlives a rollback, and would make the next test's log look rewritten."""
    (tmp_path / "secrets").mkdir()
    monkeypatch.setenv("REJUDGE_DATA_DIR", str(tmp_path / "secrets"))
    signing.key_path().write_text(SigningKey.generate("rejudge/test").reveal())


@pytest.fixture
def key(db):
    return signing.signing_key().public


@pytest.fixture
def bundle_of(db):
    return lambda event: json.loads(make_bundle(event))

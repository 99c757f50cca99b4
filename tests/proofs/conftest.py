import json

import pytest

from certification.proofs import signing
from certification.proofs.bundles import make_bundle


@pytest.fixture
def key(db):
    return signing.signing_key().public


@pytest.fixture
def bundle_of(db):
    return lambda event: json.loads(make_bundle(event))

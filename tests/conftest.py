import gc
import io
import json

import pytest
from django.core.management import call_command
from django.core.management.commands import flush
from django.utils import timezone
from hypothesis import settings as hypothesis_settings

from certification.proofs import signing
from certification.proofs.notes import SigningKey
from evaluations.agents.models import Operator
from evaluations.ledger import triggers
from evaluations.scoring import client
from tests.support.installation import Installation
from tests.support.server import ModelServer
from tests.support.world import KEY, World, by_worth

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


def pytest_make_parametrize_id(val, argname):
    """Every process must collect the same ids, and compressed bytes hold the time."""
    return argname if isinstance(val, bytes) else None


def pytest_itemcollected(item):
    uses = {"db", "transactional_db", "migrated", "unused_installation"} & set(item.fixturenames)
    if not uses and not item.get_closest_marker("django_db"):
        item.add_marker("same_on_postgresql")


def pytest_collection_finish():
    """What is loaded by now stays, and walking it again and again took an eighth of the time."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _flush_past_the_triggers():
    """Transactional tests end with a flush, whose post_migrate signal puts the triggers back."""
    handle = flush.Command.handle

    def without_triggers(command, **options):
        triggers.remove()
        return handle(command, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(flush.Command, "handle", without_triggers)
        yield


@pytest.fixture(autouse=True)
def _own_data_folder(tmp_path_factory, monkeypatch):
    """A checkpoint outlives a rollback, and would make the next test's log look rewritten."""
    monkeypatch.setenv("REJUDGE_DATA_DIR", str(tmp_path_factory.mktemp("secrets")))
    signing.key_path().write_text(SigningKey.generate("rejudge/test").reveal())


@pytest.fixture
def judges(monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", KEY)
    monkeypatch.setattr(client, "FIRST_BACKOFF_SECONDS", 0.0001)
    with ModelServer(by_worth) as server:
        yield server


@pytest.fixture
def world(db, judges):
    return World(judges)


@pytest.fixture
def operator(db):
    return Operator.objects.create(name="Owner Ltd", approved_at=timezone.now())


@pytest.fixture
def command(db):
    """Run a command in this process, and give its JSON."""

    def run(name, *arguments):
        output = io.StringIO()
        call_command(name, *map(str, arguments), "--json", stdout=output, stderr=io.StringIO())
        return json.loads(output.getvalue())

    return run


@pytest.fixture(scope="session")
def migrated(tmp_path_factory):
    """Creating a database takes seconds, so tests copy this one."""
    with Installation(tmp_path_factory.mktemp("migrated")) as installed:
        assert installed.run("migrate", "--skip-checks").returncode == 0
        yield installed


@pytest.fixture
def installation(tmp_path, migrated):
    with Installation(tmp_path, migrated) as installed:
        yield installed


@pytest.fixture
def unused_installation(tmp_path):
    with Installation(tmp_path) as installed:
        yield installed

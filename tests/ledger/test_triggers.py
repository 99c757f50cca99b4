import pytest
from django.apps import apps
from django.core import checks
from django.core.management import call_command
from django.db import IntegrityError, connection, transaction

from evaluations.events.models import Event
from evaluations.ledger import triggers
from evaluations.ledger.models import AppendOnly, Blob, Erased, Leaf
from tests.support.databases import on_postgresql

on_sqlite = pytest.mark.skipif(connection.vendor != "sqlite", reason="SQLite's own statements")


@pytest.fixture
def filled(world):
    """Every append-only table that this story writes to, with at least one row each."""
    event = world.evaluate(9)
    world.certify(event)
    world.replay(event)
    connection.check_constraints()
    models = [m for m in apps.get_models() if issubclass(m, AppendOnly) and m.objects.exists()]
    assert len(models) >= 22
    return [(model._meta.db_table, model._meta.pk.column) for model in models]


def assert_refused(*statements):
    with (  # noqa: PT012
        pytest.raises(IntegrityError, match="append-only"),
        transaction.atomic(),
        connection.cursor() as cursor,
    ):
        for statement in statements:
            cursor.execute(statement)


def test_no_record_can_be_updated_or_deleted(filled):
    for table, key in filled:
        assert_refused(f'UPDATE {table} SET "{key}" = "{key}"')
        assert_refused(f"DELETE FROM {table}")
        assert_refused(
            f'INSERT INTO {table} SELECT * FROM {table} WHERE TRUE ON CONFLICT ("{key}") '
            f'DO UPDATE SET "{key}" = excluded."{key}"'
        )


@on_sqlite
def test_no_record_can_be_replaced(filled):
    for table, _ in filled:
        assert_refused(f"INSERT OR REPLACE INTO {table} SELECT * FROM {table}")


@on_sqlite
def test_a_record_cannot_be_pushed_out_through_another_unique_key(filled):
    assert_refused(
        "REPLACE INTO evaluations_seat (panel_id, judge_id) "
        "SELECT panel_id, judge_id FROM evaluations_seat"
    )
    assert_refused(
        "REPLACE INTO evaluations_parameters (rowid, digest, body) VALUES (1, 'x', x'00')"
    )


@on_postgresql
def test_no_table_can_be_truncated(filled):
    for table, _ in [*filled, ("evaluations_agent", "id")]:
        assert_refused(f"TRUNCATE {table} CASCADE")


@on_postgresql
def test_replica_mode_does_not_switch_the_triggers_off(filled):
    assert_refused("SET LOCAL session_replication_role = replica", "DELETE FROM evaluations_event")


def test_the_orm_cannot_change_an_event_either(filled):
    event = Event.objects.first()
    event.composite = 100
    with pytest.raises(IntegrityError, match="append-only"), transaction.atomic():
        event.save()


def test_a_blob_can_lose_its_body_and_nothing_else(db):
    blob = Blob.holding("private", owner_id=None)
    blob.save()
    assert_refused("UPDATE evaluations_blob SET body = NULL, digest = 'other'")

    Blob.objects.update(body=None)

    blob.refresh_from_db()
    with pytest.raises(Erased):
        _ = blob.value
    with pytest.raises(IntegrityError, match="append-only"), transaction.atomic():
        Blob.objects.update(body=b"forged")


def test_missing_triggers_are_reported_and_migrate_puts_them_back(transactional_db):
    triggers.remove()
    assert [problem.id for problem in checks.run_checks(databases=["default"])] == [
        "evaluations.W001"
    ]
    call_command("migrate", verbosity=0, skip_checks=True)
    assert checks.run_checks(databases=["default"]) == []


def test_the_log_has_no_gaps_and_its_time_only_grows(filled):
    leaves = list(Leaf.objects.order_by("index"))
    assert [(leaf.index, leaf.kind) for leaf in leaves] == list(
        enumerate(["policy", "event", "decision", "event"])
    )
    assert [leaf.recorded_at for leaf in leaves] == sorted({leaf.recorded_at for leaf in leaves})


def test_private_text_is_only_in_blobs(filled):
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {table}")
            cells = [bytes(c) if isinstance(c, memoryview) else c for r in cursor for c in r]
            for private in ("Private answer", "Private reasoning", "Secret reference", "sk-secret"):
                assert table == "evaluations_blob" or private not in repr(cells), table


def test_the_migrations_match_the_models(db):
    call_command("makemigrations", check=True, dry_run=True, verbosity=0)

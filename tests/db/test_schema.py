"""What `migrate` does to the tables and the functions."""

from importlib import import_module

import pytest
from django.contrib.auth.models import Group
from django.core.management import CommandError, call_command
from django.db import IntegrityError, connection, transaction
from django.db.migrations.loader import MigrationLoader

from queues.controls.pauses import pause
from queues.db import functions, migrating, schema
from queues.db.queries import rows
from queues.db.version import VERSION
from queues.errors import SchemaOutdated
from queues.models import FinishedJob, Job, NameCount, Namespace
from queues.sweep import steps
from tests.support.deck import add_jobs, operator, state, succeed, take, target
from tests.support.races import connect
from tests.support.repairs import failed

LARGE = f'{{"args":["{"x" * 5000}"],"kwargs":{{}}}}'


def migrate(*arguments):
    call_command("migrate", *arguments, verbosity=0)


def function_ids():
    return dict(rows("SELECT proname::text, oid FROM pg_proc WHERE proname LIKE 'deck\\_%'"))


def assert_it_works():
    add_jobs(queue="probe", payload=LARGE)
    [lease] = take(queue="probe")
    succeed(lease)
    assert (schema.status(), lease.payload) == ("current", LARGE)
    assert +state("probe").counts == {"succeeded": 1}


def test_the_migrations_match_the_models():
    call_command("makemigrations", "queues", check=True, dry_run=True, verbosity=0)


def test_a_change_to_a_function_comes_with_a_migration():
    loader = MigrationLoader(None)
    [newest] = loader.graph.leaf_nodes("queues")
    assert (
        getattr(loader.graph.nodes[newest], "functions_checksum", None) == functions.checksum()
    ), f"Put this checksum in {newest[1]}. If that has been released, add a migration."
    assert {path.stem for path in functions.FOLDER.iterdir()} == set(functions.FILES)


def test_a_live_job_cannot_have_a_mistyped_state():
    add_jobs()
    with pytest.raises(IntegrityError, match="deck_job_state"):
        Job.objects.update(state="wiating")


def test_back_to_zero_leaves_nothing_and_forward_again_works(own_database):
    migrate("queues", "zero")
    assert (schema.status(), function_ids()) == ("empty", {})
    migrate()
    assert_it_works()


@pytest.mark.parametrize(
    "version", [1, *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, VERSION))]
)
def test_back_and_forward_again_keeps_jobs_counts_and_pauses(own_database, version):
    add_jobs(2, payload=LARGE)
    pause(operator, target())
    migrate("queues", f"{version:04}")
    assert (schema.status(), function_ids()) == ("older", {})
    migrate()
    assert (take(), state().waiting) == ([], 2)
    assert [job.payload for job in Job.objects.all()] == [LARGE] * 2
    assert_it_works()


def test_a_renamed_trigger_function_is_gone_and_the_projects_own_objects_stay(
    own_database, monkeypatch
):
    rows("CREATE FUNCTION deck_shuffle() RETURNS integer LANGUAGE sql AS 'SELECT 52'")
    rows("CREATE VIEW payloads AS SELECT deck_payload(id, payload) FROM deck_job")
    add_jobs(payload=LARGE)
    renamed = functions.source().replace("deck_count_jobs", "deck_tally")
    monkeypatch.setattr(functions, "source", lambda: renamed)

    with pytest.raises(SchemaOutdated, match="native_schema_upgrade_required"):
        schema.require_current()
    migrate()

    assert {"deck_count_jobs", "deck_tally", "deck_shuffle"} - function_ids().keys() == {
        "deck_count_jobs"
    }
    assert rows("TABLE payloads") == [(LARGE,)]
    assert_it_works()


@pytest.mark.parametrize(
    "damage", ["DROP TRIGGER deck_count_insert ON deck_job", "DROP FUNCTION deck_stop_reason"]
)
def test_a_missing_trigger_or_function_is_noticed_and_put_back(own_database, damage):
    rows(damage)
    assert schema.status() == "older"
    migrate()
    assert_it_works()


@pytest.mark.parametrize(
    "newer",
    [
        f"CREATE OR REPLACE VIEW deck_schema AS SELECT {VERSION + 1} version, text '' checksum",
        # Half way through an upgrade.
        "DROP VIEW deck_schema; INSERT INTO django_migrations (app, name, applied)"
        " VALUES ('queues', '9999_later', now())",
    ],
)
def test_old_code_never_replaces_newer_functions(own_database, newer):
    rows(newer)
    before = function_ids()
    migrate()
    assert function_ids() == before
    with pytest.raises(SchemaOutdated, match="a newer Deck"):
        schema.require_current()


def test_a_migrate_with_nothing_to_do_locks_none_of_the_tables():
    tables = [name for name in connection.introspection.table_names() if "django" not in name]
    ours = ", ".join(f'"{name}"' for name in tables if not name.startswith(("auth_", "axes_")))
    rows("SET lock_timeout = '1s'")
    with connect() as other:
        other.execute(f"LOCK {ours}")
        migrate()


@pytest.mark.parametrize(
    ("before", "during", "table"),
    [
        (["queues", "0001"], [], "deck_job"),
        (["queues", "0002"], [], "deck_finished_job"),
        (["queues", "zero"], [], "auth_user"),
        ([], ["queues", "zero"], "deck_job"),
    ],
)
@pytest.mark.slow
def test_a_blocked_migrate_gives_up_names_the_session_and_can_be_repeated(
    own_database, monkeypatch, before, during, table
):
    migrate(*before)
    status = schema.status()
    monkeypatch.setattr(migrating, "LOCK_TIMEOUT", "100ms")
    with connect() as other:
        other.execute("SET application_name = 'nightly report'")
        other.execute(f"DELETE FROM {table} WHERE 'a secret' = ''")
        with pytest.raises(CommandError) as refusal:
            migrate(*during)
        said = str(refusal.value)
        assert f"process {other.info.backend_pid} (" in said
    assert ("nightly report" in said, table in said, "secret" in said) == (
        True,
        True,
        False,
    )
    assert schema.status() == status
    monkeypatch.undo()
    migrate()
    assert_it_works()


def test_an_upgrade_ends_jobs_in_unknown_states_and_recounts_the_rest(own_database):
    ids = add_jobs(4, payload=LARGE)
    rows("ALTER TABLE deck_job DROP CONSTRAINT deck_job_state")
    for job_id, mistyped in zip(ids, ["wiating", "cancelled", "succeeded"], strict=False):
        Job.objects.filter(id=job_id).update(state=mistyped)
    rows("DELETE FROM deck_count_change WHERE state = 'waiting'")

    # On today's tables, whose triggers count as an older Deck's do. Going back would remove them.
    repair = import_module("queues.migrations.0003_check_live_states").Migration.operations[0]
    for statement in repair.sql:
        rows(statement)

    ended = FinishedJob.objects.order_by("id")
    assert [(job.id, job.state, job.payload) for job in ended] == [
        (job_id, ended_as, LARGE)
        for job_id, ended_as in zip(ids, ["failed", "cancelled", "succeeded"], strict=False)
    ]
    assert "'wiating'" in ended[0].errors[-1]["message"]
    assert +state().counts == {"waiting": 1, "failed": 1, "cancelled": 1, "succeeded": 1}


@pytest.mark.slow
def test_an_upgrade_brings_a_job_that_is_due_after_the_year_9999_within_the_lists(own_database):
    add_jobs(run_after="9999-12-31T23:59-08:00")
    migrate("queues", "0004")
    rows("UPDATE deck_job SET ready_at = run_after")
    migrate()
    assert rows("SELECT ready_at FROM deck_job")[0][0].year == 9999


@pytest.mark.slow
def test_an_upgrade_counts_the_jobs_of_each_task_and_group(own_database):
    failed(2, task="charge", kind="Timeout"), add_jobs(3, task="mail", group="c:1")
    migrate("queues", "0010")
    migrate()
    for _ in "before a sweep", "and after":
        counted = "SELECT * FROM deck_counts_by(%s, 'default', NULL, '{waiting,failed}') ORDER BY 2"
        assert rows(counted, ["task"]) + rows(counted, ["group"]) == [
            ("default", "failed", "charge", "Timeout", 2),
            ("default", "waiting", "mail", "", 3),
            ("default", "waiting", "c:1", "", 3),
        ]
        steps.run_all()
    succeed(*take(3))
    steps.run_all()
    assert [row.name for row in NameCount.objects.all()] == ["charge"]


def test_a_flush_puts_back_the_roles_and_the_default_namespace(own_database):
    call_command("flush", interactive=False, verbosity=0)
    assert (Group.objects.count(), Namespace.objects.get().name) == (3, "default")
    assert_it_works()


def test_migrating_only_the_app_works_on_an_empty_database(own_database):
    rows("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    migrate("queues")
    assert Group.objects.get(name="Deck viewer").permissions.get().codename == "view"
    assert_it_works()


def test_it_lives_in_a_schema_whose_name_needs_quotes(own_database):
    rows('DROP SCHEMA public CASCADE; CREATE SCHEMA "Our Shop"; SET search_path = "Our Shop"')
    migrate()
    assert_it_works()


def test_the_functions_stay_with_the_tables_when_another_schema_comes_first(own_database):
    rows("CREATE SCHEMA tenant; SET search_path = tenant, public")
    assert schema.status() == "current"

    rows("DROP FUNCTION deck_stop_reason")
    with transaction.atomic():
        functions.install()
        assert rows("SELECT current_schema()") == [("tenant",)]
    assert schema.status() == "current"

    rows("SET search_path = public")
    assert_it_works()

import pytest
from django.core.management import call_command
from django.db import connection

from queues.controls.pauses import pause
from queues.db import schema
from queues.errors import SchemaOutdated
from tests.support.deck import add_jobs, operator, state, take, target


def test_the_migrations_match_the_models():
    call_command("makemigrations", "queues", check=True, dry_run=True, verbosity=0)


def test_older_functions_are_refused_until_migrate_replaces_them_and_a_pause_stays():
    add_jobs()
    pause(operator, target())
    connection.cursor().execute("COMMENT ON FUNCTION deck_claim IS 'an older text'")
    with pytest.raises(SchemaOutdated, match="native_schema_upgrade_required"):
        schema.require_current()

    call_command("migrate", verbosity=0)
    add_jobs()
    assert (schema.status(), take(), state().waiting) == ("current", [], 2)

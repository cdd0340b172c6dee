import pytest


@pytest.mark.parametrize("command", ["worker", "token"])
def test_help_names_the_command_as_it_is_typed(spawn, command):
    assert f"usage: deck {command} " in spawn("deck", command, "--help").finish()


def test_the_list_of_commands_loads_neither_django_nor_the_driver(spawn):
    printed = spawn("python", "-X", "importtime", "-m", "deck", "--help").finish()
    assert "click" in printed and "backup" in printed
    assert "django" not in printed and "psycopg" not in printed


def test_a_command_that_serves_no_api_does_not_load_its_libraries(spawn):
    printed = spawn("python", "-X", "importtime", "-m", "deck", "token", "list").finish()
    assert "psycopg" in printed and "pydantic" not in printed

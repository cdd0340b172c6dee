import pytest


@pytest.mark.parametrize("command", ["worker", "token"])
def test_help_names_the_command_as_it_is_typed(spawn, command):
    assert f"usage: deck {command} " in spawn("deck", command, "--help").finish()

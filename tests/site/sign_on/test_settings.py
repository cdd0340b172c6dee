import json
import re

import pytest

from deck.errors import SetupError
from deck.site.sign_on import config
from tests.support.manual import examples

GOOD = {
    "DECK_OIDC_ISSUER": "https://login.example.com/",
    "DECK_OIDC_CLIENT_ID": "deck",
    "DECK_OIDC_CLIENT_SECRET": "never shown",
    "DECK_OIDC_GROUPS": config.EXAMPLE,
}


@pytest.fixture
def read(monkeypatch):
    def read(**changes):
        for name, value in (GOOD | changes).items():
            monkeypatch.setenv(name, value)
        return config.sign_on()

    return read


def groups(**changes):
    entry = {"group": "a", "role": "viewer", "namespaces": ["b"]} | changes
    return json.dumps([{name: value for name, value in entry.items() if value is not None}])


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("DECK_OIDC_CLIENT_SECRET", " ", "also needs"),
        ("DECK_OIDC_ISSUER", "", "also needs"),
        ("DECK_OIDC_ISSUER", "http://login.example.com", "HTTPS"),
        ("DECK_OIDC_ISSUER", "login.example.com", "HTTPS"),
        ("DECK_OIDC_ISSUER", "https://a.example/.well-known/openid-configuration", "without"),
        ("DECK_OIDC_GROUPS", "sre=admin", "JSON"),
        ("DECK_OIDC_GROUPS", "[]", "one or more"),
        ("DECK_OIDC_GROUPS", '[{"role": "viewer", "role": "admin"}]', "twice"),
        ("DECK_OIDC_GROUPS", groups(namespaces=None), "mapping 1: It must have exactly"),
        ("DECK_OIDC_GROUPS", groups(namespaces=[]), "one or more names"),
        ("DECK_OIDC_GROUPS", groups(namespaces="billing"), '"all", or a list'),
        ("DECK_OIDC_GROUPS", groups(namespaces=["*"]), "A namespace is"),
        ("DECK_OIDC_GROUPS", groups(role="worker"), "viewer, operator, admin"),
        ("DECK_OIDC_GROUPS", groups(group=7), "in quotes"),
    ],
)
def test_a_bad_setting_is_refused_by_name(read, name, value, said):
    with pytest.raises(SetupError, match=name) as refusal:
        read(**{name: value})

    assert said in str(refusal.value)


def test_pasted_values_are_tidied_and_the_secret_is_never_printed(read):
    found = read(
        DECK_OIDC_GROUPS=groups(group=" A ", role="Admin ", namespaces=[" Shop"]),
        DECK_OIDC_SCOPES="email, groups",
    )

    assert found.mappings == (config.Mapping("A", "admin", frozenset(["shop"])),)
    assert found.scopes == "openid email groups"
    assert "never shown" not in repr(found)


def test_the_manuals_mapping_is_accepted(read):
    [mapping] = re.findall(r"GROUPS='(.*?)'", "".join(examples("docs/single-sign-on.md")), re.S)

    assert len(read(DECK_OIDC_GROUPS=mapping).mappings) == 3


@pytest.mark.slow
def test_a_site_that_nobody_could_sign_in_to_does_not_start(spawn):
    child = spawn("deck", "serve", "--bind", "127.0.0.1:0", env={"DECK_PASSWORD_SIGN_IN": "off"})

    said = child.finish(status=1)

    assert "nobody could sign in" in said
    assert "Traceback" not in said


@pytest.mark.slow
def test_only_a_sign_in_loads_the_library(spawn):
    """The checks load the URLs and the admin, which is all that a worker can come to."""
    code = (
        "import sys; from django.core.management import call_command; call_command('check');"
        "assert not {'authlib', 'joserfc', 'requests'} & set(sys.modules)"
    )

    spawn("deck", "manage", "shell", "-c", code, env=GOOD).finish()

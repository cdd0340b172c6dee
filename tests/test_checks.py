import copy

import pytest
from django.conf import settings as site
from django.contrib.auth.base_user import AbstractBaseUser
from django.core.checks import run_checks
from django.test import override_settings

from queues.checks import MESSAGES

urlpatterns = []


class ReadsFromAReplica:
    def db_for_read(self, model, **hints):
        return "replica"


def without(values, part):
    return [value for value in values if part not in value]


def templates(app_dirs=True, dropping="nothing"):
    [engine] = copy.deepcopy(site.TEMPLATES)
    processors = without(engine["OPTIONS"]["context_processors"], dropping)
    return [{**engine, "APP_DIRS": app_dirs, "OPTIONS": {"context_processors": processors}}]


@pytest.fixture(autouse=True)
def as_outside_tests(monkeypatch):
    monkeypatch.delattr("django.core.mail.outbox")


def found():
    return {message.id: message.msg for message in run_checks(tags=["deck"])}


def test_the_site_passes_every_check():
    assert run_checks() == []


@pytest.mark.parametrize(
    ("setting", "value", "check", "named"),
    [
        ("DATABASE_ROUTERS", [ReadsFromAReplica()], "E002", "DATABASE_ROUTERS"),
        ("USE_TZ", False, "E003", "USE_TZ"),
        ("DECK_PAUSE_DURATIONS", "soon", "E004", "DECK_PAUSE_DURATIONS"),
        ("INSTALLED_APPS", without(site.INSTALLED_APPS, "htmx"), "E005", "django_htmx"),
        ("MIDDLEWARE", without(site.MIDDLEWARE, "messages"), "E006", "MessageMiddleware"),
        ("TEMPLATES", templates(app_dirs=False), "E007", "APP_DIRS"),
        ("TEMPLATES", templates(dropping=MESSAGES), "E007", MESSAGES),
        ("ROOT_URLCONF", __name__, "W001", "not included"),
        ("LOGIN_URL", "/accounts/login/", "W002", "/accounts/login/"),
        ("LOGIN_URL", "no-such-name", "W002", "no-such-name"),
        ("TASKS", {}, "W003", "task backend"),
    ],
)
def test_a_check_names_what_is_missing(setting, value, check, named):
    with override_settings(**{setting: value}):
        messages = found()

    assert list(messages) == [f"queues.{check}"]
    assert named in messages[f"queues.{check}"]


def test_a_sign_in_page_on_another_site_is_accepted(settings):
    settings.LOGIN_URL = "https://sso.example.com/start"

    assert found() == {}


def test_a_user_model_without_groups_is_named(monkeypatch):
    monkeypatch.setattr("queues.checks.get_user_model", lambda: AbstractBaseUser)

    assert "PermissionsMixin" in found()["queues.E008"]


def test_settings_with_no_urls_at_all_pass(settings):
    del settings.ROOT_URLCONF

    assert found() == {}

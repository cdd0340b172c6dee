"""A fresh `startproject`, set up with the very snippets in the manual."""

import re
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from django.core.management import call_command

from deck.environment import database_settings
from tests.support import free_port, require_program, wait_until
from tests.support.environments import install, run
from tests.support.manual import ROOT, examples

SETTINGS, URLS, TASKS = examples("docs/start-django.md", "python")
GRANT, GROUP, ASGI, SWEEPER = examples("docs/host-project.md", "python")
PREFIX = "/ops/deck"
SIGN_IN = f"{PREFIX}/sign-in/"

# No username, and a key that is neither a number nor called `id`.
USER_MODEL = """
import uuid
from django.contrib.auth.models import AbstractBaseUser, BaseUserManager, PermissionsMixin
from django.db import models

class Member(AbstractBaseUser, PermissionsMixin):
    key = models.UUIDField(primary_key=True, default=uuid.uuid4)
    email = models.EmailField(unique=True)
    is_staff = models.BooleanField(default=False)
    USERNAME_FIELD = "email"
    objects = BaseUserManager()
"""
OWN_SETTINGS = """
DATABASES = {{"default": {{**{database!r}, "ATOMIC_REQUESTS": True}}}}
INSTALLED_APPS += ["members"]
AUTH_USER_MODEL = "members.Member"
MIDDLEWARE += ["django.contrib.auth.middleware.LoginRequiredMiddleware"]
TIME_ZONE = "Asia/Kolkata"
"""
SET_UP = f"""
import sys
from django.contrib.auth.models import Group
from django.core.management import call_command
from members.models import Member
from members.tasks import welcome

call_command("makemigrations", "members")
call_command("migrate")
call_command("check", fail_level="WARNING")
user = Member(email="on-call@example.com")
user.set_password("correct horse battery")
user.save()
{GRANT}
viewer = Member.objects.create(email="viewer@example.com", password=user.password)
viewer.groups.add(Group.objects.get(name="Deck viewer"))
{GROUP}
from queues.access import principal_for_user
member = Member.objects.create(email="billing@example.com")
member.groups.add(billing)
assert principal_for_user(member).namespaces == {{"billing"}}
welcome.enqueue("first@example.com")
call_command("deck_token", "create", "script", "--role=operator")
assert not {{"deck", "axes", "whitenoise"}} & set(sys.modules)
"""
SERVERS = {
    "wsgi": ["--no-control-socket", "shop.wsgi"],
    "asgi": ["--no-control-socket", "--worker-class=asgi", "shop.asgi"],
    "gunicorn 23": ["shop.wsgi"],
}
STATIC_FILES = """
from django.contrib.staticfiles.urls import staticfiles_urlpatterns
urlpatterns += staticfiles_urlpatterns()
"""


def append(path, text):
    with path.open("a") as file:
        file.write(f"\n{text}")


@pytest.fixture
def project(tmp_path):
    call_command("startproject", "shop", tmp_path)
    append(tmp_path / "shop/settings.py", SETTINGS)
    append(tmp_path / "shop/urls.py", URLS + STATIC_FILES)
    append(tmp_path / "shop/asgi.py", ASGI)
    append(tmp_path / "shop/wsgi.py", SWEEPER)
    return tmp_path


@pytest.fixture
def interpreter(request, tmp_path_factory):
    if getattr(request, "param", None) != "app alone":
        return sys.executable
    require_program("psql")  # It comes with the system's libpq, which plain psycopg needs.
    programs = install(tmp_path_factory.mktemp("environment"), ROOT / "app", "gunicorn==23.0.0")
    installed = run(programs / "pip", "list", "--format=freeze").lower()
    assert not re.search("axes|binary|click|pgserver|platformdirs|psutil|whitenoise", installed)
    return programs / "python"


@pytest.fixture
def python(project, spawn, interpreter):
    env = {"DJANGO_SETTINGS_MODULE": None, "DATABASE_URL": None, "DECK_SECRET_KEY": None}
    return lambda *arguments: spawn(interpreter, *arguments, env=env, cwd=project)


@pytest.mark.parametrize(
    ("interpreter", "interface"),
    [
        ("full install", "wsgi"),
        pytest.param("full install", "asgi", marks=pytest.mark.slow),
        pytest.param(
            "app alone", "gunicorn 23", marks=[pytest.mark.slow, pytest.mark.timeout(900)]
        ),
    ],
    indirect=["interpreter"],
)
def test_deck_runs_under_a_prefix_with_the_projects_own_users(
    project, python, empty_database_url, sign_in_over_http, spawn, interface
):
    database = database_settings(empty_database_url)
    append(project / "shop/settings.py", OWN_SETTINGS.format(database=database))
    (project / "members").mkdir()
    for name, text in {"__init__": "", "models": USER_MODEL, "tasks": TASKS}.items():
        (project / f"members/{name}.py").write_text(text)
    token = re.search(
        r"^deck_[\w-]{40,}$", python("manage.py", "shell", "-c", SET_UP).finish(), re.M
    )

    address = f"127.0.0.1:{free_port()}"
    python("-m", "gunicorn", f"--bind={address}", *SERVERS[interface])

    def anonymous():
        with suppress(httpx.TransportError):
            return httpx.get(f"http://{address}{PREFIX}/", timeout=60)

    assert wait_until(anonymous, 90).headers["Location"].startswith(SIGN_IN)

    def deckctl(*arguments):
        env = {"DECK_URL": f"http://{address}{PREFIX}", "DECK_TOKEN": token[0]}
        spawn(Path(sys.executable).with_name("deckctl"), *arguments, env=env).finish()

    deckctl("pause", "emails", "--reason", "Mail server down")
    deckctl("jobs", "cancel", "--queue=emails", "--state=waiting", "--yes")
    deckctl("jobs", "retry", "--state=cancelled", "--since=1h", "--yes")
    worker = python("manage.py", "deck_worker")
    person, viewer = (
        sign_in_over_http(f"http://{address}", name, "correct horse battery", SIGN_IN)
        for name in ("on-call@example.com", "viewer@example.com")
    )
    assert "Mail server down" in viewer.get(f"{PREFIX}/").text
    assert viewer.get("/admin/").url.path == "/admin/login/"
    signed_out = viewer.post(
        f"{PREFIX}/sign-out/", data={"csrfmiddlewaretoken": viewer.cookies["csrftoken"]}
    )
    assert signed_out.url.path == SIGN_IN
    page = person.get(f"{PREFIX}/").text
    assert "Mail server down" in page
    assert "on-call@example.com" in page
    links = set(re.findall(r'(?:href|action|hx-get)="(/[^"]*)"', page))
    assert all(link.startswith((PREFIX, "/static/", "/admin/")) for link in links)
    for link in re.findall(r'href="([^"]*)"', re.search("<nav.*?</nav>", page, re.DOTALL)[0]):
        assert person.get(link).status_code == 200
    assets = re.findall(r'"(/static/[^"]+)"', page + person.get(f"{PREFIX}/api/docs").text)
    assert {person.get(asset).status_code for asset in assets} == {200}
    assert "Welcome" not in worker.output()

    deckctl("resume", "emails")
    worker.wait_for_output("Welcome, first@example.com")


def test_a_project_still_on_sqlite_is_told_that_it_needs_postgresql(python):
    assert "queues.E001" in python("manage.py", "migrate").finish(status=1)


@pytest.mark.parametrize("folder", ["templates", "static"])
def test_deck_shadows_none_of_a_projects_templates_or_static_files(folder):
    assert {path.name for path in (ROOT / "queues" / folder).iterdir()} <= {"queues", "deck"}

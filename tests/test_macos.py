"""Look-ups that can crash a forked process on macOS. These tests only imitate that system."""

import urllib.request

import pytest
from deck_client.connection import Connection
from deck_client.settings import Settings

from queues.audit import webhook
from queues.controls.pauses import pause
from tests.audit.receiver import receiving
from tests.support import free_port
from tests.support.deck import operator, target

SERVE = """
import os, sys
from deck.cli import main
from deck.startup import running_site

with running_site():  # The libraries load first, as the real system's.
    from django.core.management import call_command
    from deck.server import web
    call_command("check")
web.run = lambda listener: print("forking with", os.environ.get("PGGSSENCMODE"))
sys.platform = sys.argv[1]
main(["serve", "--bind=127.0.0.1:0"])
"""


@pytest.fixture
def receiver(monkeypatch):
    """With no proxy variable set, and a system that must not be asked for its proxies."""

    def getproxies():
        return urllib.request.getproxies_environment() or pytest.fail("Asked the system")

    for scheme in urllib.request.getproxies_environment():
        for name in (f"{scheme}_proxy", f"{scheme}_proxy".upper()):
            monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("urllib.request.getproxies", getproxies)
    monkeypatch.setattr("httpx._utils.getproxies", getproxies)
    with receiving() as receiver:
        yield receiver


@pytest.fixture(params=["direct", "through http_proxy"])
def url(request, receiver, monkeypatch):
    """An address whose requests reach the receiver."""
    if request.param == "direct":
        return receiver.url
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{receiver.server_port}")
    return f"http://127.0.0.1:{free_port()}"


def test_the_webhook_takes_its_proxy_only_from_the_environment(url, receiver, settings):
    settings.DECK_WEBHOOK_URL = url
    pause(operator, target("mail"))

    webhook.send_next()

    assert len(receiver.messages) == 1


def test_the_client_takes_its_proxy_only_from_the_environment(url, receiver):
    receiver.answers.append(lambda handler: handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n{}"))

    Connection(Settings(url, "token")).request("POST", "/api", {"sent": True})

    assert receiver.messages == [{"sent": True}]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("platform", "chosen", "used"),
    [("darwin", None, "disable"), ("darwin", "prefer", "prefer"), ("linux", None, None)],
)
def test_only_on_macos_does_the_server_try_kerberos_only_when_asked(spawn, platform, chosen, used):
    serve = spawn("python", "-c", SERVE, platform, env={"PGGSSENCMODE": chosen})

    assert f"forking with {used}" in serve.finish()

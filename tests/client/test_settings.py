"""The settings and the connection that the gates share with deckctl."""

import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from deck_client.connection import Connection
from deck_client.errors import Refused, SettingsError, Unreachable
from deck_client.gate import Gate, switched_off
from deck_client.settings import Settings

from tests.support import free_port


def test_pasted_settings_are_the_same_as_clean_ones(monkeypatch):
    monkeypatch.setenv("DECK_URL", " HTTPS://deck.example/ops/\r\n")
    monkeypatch.setenv("DECK_TOKEN", "secret\n")
    monkeypatch.setenv("DECK_NAMESPACE", " Billing ")
    assert Settings.load() == Settings("https://deck.example/ops", "secret", "billing")
    assert "secret" not in repr(Settings.load())


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("url", ""),
        ("url", "deck.example"),
        ("url", "ftp://deck.example"),
        ("url", "https://me:secret@deck.example"),
        ("url", "https://deck.example:port"),
        ("url", "https://deck.example/?secret"),
        ("token", " "),
        ("token", "secret\r\nX-Other: 1"),
        ("namespace", "a b"),
    ],
)
def test_a_bad_setting_is_named_and_never_echoed(name, value):
    with pytest.raises(SettingsError, match=f"DECK_{name.upper()}") as raised:
        Settings.load(**{"url": "https://deck.example", "token": "token", name: value})
    assert "secret" not in str(raised.value)


def test_an_unknown_choice_for_when_deck_is_unreachable_is_refused(monkeypatch):
    monkeypatch.setenv("DECK_WHEN_UNREACHABLE", "true")
    with pytest.raises(SettingsError, match="must be hold or run"):
        Gate("rq", None, Settings("https://deck.example", "token"))


def test_only_the_word_off_turns_a_gate_off(monkeypatch):
    for choice in ("", "on"):
        monkeypatch.setenv("DECK_GATE", choice)
        assert not switched_off()
    monkeypatch.setenv("DECK_GATE", "false")
    with pytest.raises(SettingsError, match="DECK_GATE must be on or off"):
        switched_off()


def test_a_redirect_is_not_followed_and_a_page_is_not_mistaken_for_an_answer():
    paths = []

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            self.send_response(302 if self.path.endswith("moved") else 200)
            self.send_header("Location", "/sign-in")
            self.end_headers()
            self.wfile.write(b"<html>")

    with HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        connection = Connection(Settings.load(f"http://127.0.0.1:{proxy.server_port}/ops/", "t"))
        with pytest.raises(Refused, match="redirects to /sign-in"):
            connection.request("GET", "/moved")
        with pytest.raises(Unreachable, match="did not answer with Deck's JSON"):
            connection.request("GET", "/page")
        proxy.shutdown()
    assert paths == ["/ops/moved", "/ops/page"]


def test_a_closed_port_is_reported_with_its_address():
    url = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(Unreachable, match=f"Cannot reach Deck at {url}"):
        Connection(Settings(url, "token")).request("GET", "/api/health")


@pytest.mark.slow
def test_the_gates_import_where_django_is_not_installed():
    code = "import sys; sys.modules['django'] = None; from deck_client import celery, kafka, rq"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

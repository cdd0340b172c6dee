import re

import httpx
import pytest

from deck import environment
from deck.errors import SetupError
from deck.server.listening import listen
from tests.support.api import VERSIONS

PUBLIC = {"DECK_PUBLIC_URL": "https://deck.example.com"}


@pytest.mark.parametrize("bind", ["0.0.0.0:0", "[::]:0", "0:0"])
def test_listening_beyond_loopback_is_refused_with_the_fix(bind):
    with pytest.raises(SetupError, match=r"DECK_PUBLIC_URL.*DECK_SECRET_KEY"):
        listen(bind)


@pytest.mark.parametrize(
    "url",
    [
        "http://deck.example.com",
        "deck.example.com",
        "https://a:b",
        "https://me@example.com",
        *(f"https://example.com/{path}" for path in ("a b", "a//b", "../a", "a?b", "<a>", "api")),
    ],
)
def test_a_public_url_must_be_https_with_a_plain_path(monkeypatch, url):
    monkeypatch.setenv("DECK_PUBLIC_URL", url)

    with pytest.raises(SetupError, match="DECK_PUBLIC_URL"):
        environment.public_url()


@pytest.mark.parametrize("path", ["", "/Ops/deck"])
def test_a_pasted_public_url_is_tidied(monkeypatch, path):
    monkeypatch.setenv("DECK_PUBLIC_URL", f" HTTPS://Deck.Example.com{path}/\r\n")

    assert environment.public_url().geturl() == f"https://deck.example.com{path}"


def test_a_public_site_needs_a_secret_key_that_every_node_can_share(spawn):
    child = spawn("deck", "serve", "--bind", "127.0.0.1:0", env={**PUBLIC, "DECK_SECRET_KEY": None})

    assert "set DECK_SECRET_KEY" in child.finish(status=1)


def test_the_documented_settings_pass_the_deployment_check(spawn):
    check = spawn("deck", "manage", "check", "--deploy", "--fail-level=WARNING", env=PUBLIC)

    assert "no issues" in check.finish()


def test_the_site_is_https_only_and_throttles_by_the_address_the_proxy_saw(server):
    site = server(PUBLIC)
    proxied = {"Host": "deck.example.com", "X-Forwarded-Proto": "https"}

    def get(path, headers):
        return httpx.get(site.url + path, headers=headers, timeout=60)

    assert get("/login/", {}).headers["Location"] == "https://deck.example.com/login/"
    assert get("/api/health", {"Host": "node-2:8000"}).status_code == 200
    assert get("/login/", {**proxied, "Host": "elsewhere.example"}).status_code == 400
    form = get("/login/", proxied)
    assert "Secure" in form.headers["Set-Cookie"]
    assert "Strict-Transport-Security" in form.headers

    def guess(forwarded_for):
        token = re.search(r"deck_csrf=(\w+)", form.headers["Set-Cookie"])[1]
        headers = {
            **proxied,
            "Origin": "https://deck.example.com",
            "Cookie": f"deck_csrf={token}",
            "X-Forwarded-For": forwarded_for,
        }
        data = {"username": "admin", "password": "wrong", "csrfmiddlewaretoken": token}
        return httpx.post(f"{site.url}/login/", data=data, headers=headers, timeout=60).status_code

    assert [guess(f"198.51.100.{n}, 203.0.113.1") for n in range(5)] == [200] * 4 + [429]
    assert guess("203.0.113.2") == 200


@pytest.mark.parametrize("hosts", ["*", "http://deck.svc", "deck.svc:8000", ".svc", "example.com"])
def test_service_hosts_are_plain_names_other_than_the_public_one(monkeypatch, hosts):
    monkeypatch.setenv("DECK_SERVICE_HOSTS", f"deck, {hosts}")

    with pytest.raises(SetupError, match="DECK_SERVICE_HOSTS"):
        environment.service_hosts("example.com")


@pytest.mark.slow
def test_a_service_address_serves_programs_over_plain_http_and_never_a_page(server, make_token):
    public = "https://example.com/deck"
    site = server(DECK_PUBLIC_URL=public, DECK_SERVICE_HOSTS="deck, Deck.Ops.svc")
    token = {"Authorization": f"Bearer {make_token('viewer')}"}

    def get(path, host, **headers):
        headers = VERSIONS | {"Host": host} | headers
        return httpx.get(site.url + path, headers=headers, timeout=60, trust_env=False)

    for path in ("/metrics", "/deck/metrics", "/api/task-queues", "/deck/api/task-queues"):
        assert get(path, "deck.ops.svc:8000", **token).status_code == 200
        assert get(path, "deck.ops.svc:8000").status_code == 401
        assert get(path, "unlisted.svc", **token).status_code == 400
        assert get(path, "example.com", **token).headers["Location"].startswith(public)
    for headers in ({}, {"X-Forwarded-Proto": "https"}):
        assert get("/deck/login/", "deck", **headers).headers["Location"] == f"{public}/login/"
    for path in ("/api/ready", "/deck/api/ready"):
        assert get(path, "node-2:8000").status_code == 200
    stripped = get("/login/", "example.com", **{"X-Forwarded-Proto": "https"})
    assert (stripped.status_code, "Deck is under /deck/" in stripped.text) == (404, True)

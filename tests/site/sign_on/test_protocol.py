"""What Deck checks before it believes the provider, and what it says when it cannot."""

import json
import logging
import socket
import time

import pytest
from django.contrib.auth.models import User
from django.test import Client
from joserfc import jwt
from joserfc.jwk import ECKey, OctKey, RSAKey

from tests.support.provider import CLIENT_SECRET, KEY, unpadded

DISCOVERY = "/.well-known/openid-configuration"


def assert_refused(answer, status=502, title="Single sign-on failed"):
    assert (answer.status_code, f"<h1>{title}</h1>" in answer.text) == (status, True)
    assert answer.client.get("/").url.startswith("/login/")
    assert not User.objects.exists()


@pytest.mark.parametrize(
    ("then", "lands"),
    [("", "/"), ("/jobs/?state=failed", "/jobs/?state=failed"), ("//elsewhere.example/", "/")],
)
def test_a_sign_in_ends_at_the_page_that_was_asked_for_if_it_is_decks(sign_on, then, lands):
    answer = sign_on(then=then)

    assert answer.url == lands
    assert "on-call (SSO)" in answer.client.get(lands).text


@pytest.mark.parametrize(
    ("claims", "cause"),
    [
        ({"iss": "https://elsewhere.example"}, "iss"),
        ({"iss": None}, "iss"),
        ({"aud": "another"}, "aud"),
        ({"aud": "another", "azp": "deck"}, "aud"),
        ({"aud": ["deck", "another"], "azp": "another"}, "azp"),
        ({"exp": int(time.time()) - 300}, "expired"),
        ({"exp": None}, "exp"),
        ({"nonce": "another"}, "nonce"),
        ({"nonce": None, "nonce_supported": False}, "nonce"),
        ({"sub": None}, "sub"),
        ({"sub": ""}, "sub"),
        ({"sub": "x" * 256}, "subject"),
        ({"sub": "a\0b"}, "subject"),
        ({"groups": {"sre": False}}, "groups"),
    ],
)
def test_a_token_with_a_wrong_claim_is_refused_and_the_log_names_it(sign_on, caplog, claims, cause):
    assert_refused(sign_on(**claims))
    [failure] = [one for one in caplog.records if getattr(one, "event", "") == "sign_on_failed"]
    assert cause in failure.fields["cause"]


def unsigned(claims):
    return ".".join(
        [*(unpadded(json.dumps(one).encode()) for one in ({"alg": "none"}, claims)), ""]
    )


def by_another_key(claims):
    return jwt.encode({"alg": "RS256", "kid": KEY.kid}, claims, RSAKey.generate_key(2048))


def by_a_shared_key(claims):
    return jwt.encode({"alg": "HS256", "kid": KEY.kid}, claims, OctKey.generate_key(256))


@pytest.mark.parametrize("sign", [unsigned, by_another_key, by_a_shared_key, lambda _: "rubbish"])
def test_a_token_that_the_providers_key_did_not_sign_is_refused(provider, sign_on, sign):
    provider.sign = sign

    assert_refused(sign_on())


def test_a_new_key_works_at_once(provider, sign_on):
    assert sign_on().status_code == 302
    provider.key = provider.published = ECKey.generate_key("P-256", {"kid": "second"})

    assert sign_on().status_code == 302


@pytest.mark.parametrize(
    ("path", "answer"),
    [
        (DISCOVERY, {"issuer": "https://elsewhere.example", "authorization_endpoint": "/"}),
        (DISCOVERY, []),
        ("/keys", {}),
        ("/token", {"access_token": "a", "userinfo": {"sub": "1", "groups": ["sre"]}}),
        ("/token", "<html>"),
    ],
)
def test_an_answer_that_is_not_openid_connect_is_refused(provider, sign_on, path, answer):
    provider.answers[path] = 200, answer

    assert_refused(sign_on())


def test_a_wrong_client_secret_is_named_in_the_log(configure, sign_on, caplog):
    configure(DECK_OIDC_CLIENT_SECRET="mistyped")

    assert_refused(sign_on())
    assert "invalid_client" in caplog.text


def test_the_secret_is_posted_to_a_provider_that_takes_it_no_other_way(provider, sign_on):
    provider.metadata["token_endpoint_auth_methods_supported"] = ["client_secret_post"]

    assert sign_on().status_code == 302


def test_a_sign_in_works_once_and_only_in_the_browser_that_began_it(provider, configure, client):
    back = provider.allow(client.get("/sso/").url)
    expired = 400, "This sign-in has expired"

    assert_refused(Client().get(back), *expired)
    assert_refused(client.get(back + "x"), *expired)
    assert_refused(client.get("/sso/callback/?error=call+this+number"), *expired)
    assert client.get(back).url == "/"
    assert client.get(back).url == "/"  # The Back button.
    client.logout()
    assert client.get(back).status_code == 400


def test_a_code_is_no_use_to_another_sign_in(provider, configure, client):
    """PKCE: the provider ties the code to the first browser's verifier."""
    code, _ = provider.allow(Client().get("/sso/").url).split("&")
    _, state = provider.allow(client.get("/sso/").url).split("&")

    answer = client.get(f"{code}&{state}")

    assert_refused(answer)
    assert len(provider.secrets) == 3  # It gave no token.


def test_groups_that_the_token_lacks_come_from_userinfo_about_the_same_subject(provider, sign_on):
    provider.userinfo = {"sub": "2", "groups": ["sre"]}
    assert_refused(sign_on(groups=None))

    provider.userinfo = {"groups": ["sre"]}
    assert "Role: admin" in sign_on().client.get("/").text


def test_a_refusal_by_the_provider_has_its_own_page(provider, configure, client, caplog):
    answer = client.get(provider.deny(client.get("/sso/").url))

    assert_refused(answer, 403, "The provider did not sign you in")
    assert "access_denied: Not assigned" in caplog.text


@pytest.mark.parametrize("path", [DISCOVERY, "/token", "/keys", "/userinfo"])
def test_a_provider_that_is_down_takes_nobodys_access_away(provider, sign_on, path):
    signed_in = sign_on().client
    provider.answers[path] = 503, "Down for maintenance"

    answer = sign_on(groups=None)

    assert (answer.status_code, "Single sign-on is unavailable" in answer.text) == (503, True)
    assert signed_in.get("/").status_code == 200


def test_a_provider_that_never_answers_is_given_up_on(configure, sign_on, monkeypatch):
    monkeypatch.setattr("deck.site.sign_on.provider.TIMEOUT_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        configure(DECK_OIDC_ISSUER=f"http://127.0.0.1:{silent.getsockname()[1]}")

        assert_refused(sign_on(), 503, "Single sign-on is unavailable")


def test_no_secret_reaches_the_log_or_a_page_at_any_level(provider, sign_on, client, caplog):
    caplog.set_level(logging.DEBUG)
    assert sign_on().status_code == 302
    back = provider.allow(client.get("/sso/").url)
    provider.codes.clear()  # Its refusal repeats the code.
    shown = client.get(back).text
    provider.answers["/token"] = 401, {"error": "bad", "error_description": CLIENT_SECRET}
    shown += sign_on().text

    assert caplog.text.count("[hidden]") == 2
    assert [one for one in provider.secrets if one in caplog.text + shown] == []


def test_without_settings_there_is_no_single_sign_on(client):
    assert client.get("/sso/").status_code == client.get("/sso/callback/").status_code == 404
    assert "single sign-on" not in client.get("/login/").text

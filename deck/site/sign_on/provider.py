"""Talks to the provider. Authlib makes and checks the state, nonce and PKCE, and checks the ID
token's signature, issuer, audience and expiry.

Nothing is cached, so a new key or address works at once, and an outage is met before a redirect.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.request import getproxies_environment

from authlib.integrations.django_client import OAuth, OAuthError
from django.db import connection
from django.http import HttpRequest
from joserfc.errors import JoseError
from requests.utils import get_environ_proxies

from deck.site.sign_on.config import SignOn
from deck.site.sign_on.outcomes import Account, Declined, Stale, Unreachable, Untrusted
from queues import names

TIMEOUT_SECONDS = 10
CLOCK_SKEW_SECONDS = 120


def begin(request: HttpRequest, config: SignOn, callback: str, then: str) -> str:
    """The provider's address to send the browser to. `finish` gives `then` back."""
    client = _client(config)
    with _asking(request, config):
        asked = client.create_authorization_url(callback)
    url: str = asked.pop("url")
    client.save_authorize_data(request, redirect_uri=callback, then=then, **asked)
    return url


def finish(request: HttpRequest, config: SignOn) -> tuple[Account, str]:
    client = _client(config)
    # Authlib would report an `error` without checking the state, so any link could word one.
    begun = client.framework.get_state_data(request.session, request.GET.get("state"))
    if not begun:
        raise Stale("This browser began no sign-in with that state in the last hour.")
    with _asking(request, config):
        if error := request.GET.get("error"):
            raise Declined(f"{error}: {request.GET.get('error_description', '')}".rstrip(": "))
        metadata = client.load_server_metadata()
        methods = metadata.get("token_endpoint_auth_methods_supported") or []
        if "client_secret_post" in methods and "client_secret_basic" not in methods:
            client.client_kwargs["token_endpoint_auth_method"] = "client_secret_post"
        token = client.authorize_access_token(request, leeway=CLOCK_SKEW_SECONDS)
        # Without an ID token Authlib checks nothing, and leaves any `userinfo` as it was sent.
        if "id_token" not in token:
            raise Untrusted("The provider sent no ID token.")
        claims = dict(token["userinfo"])
        if config.groups_claim not in claims and metadata.get("userinfo_endpoint"):
            claims = {**client.userinfo(token=token), **claims}
        return _account(claims, config), begun["then"]


def _client(config: SignOn) -> Any:
    return OAuth().register(
        "deck",
        client_id=config.client_id,
        client_secret=config.client_secret,
        issuer=config.issuer,
        server_metadata_url=f"{config.issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": config.scopes,
            "code_challenge_method": "S256",
            "default_timeout": TIMEOUT_SECONDS,
            "verify": os.environ.get("SSL_CERT_FILE") or True,
            "trust_env": False,  # Or requests' own variables would win over SSL_CERT_FILE.
            # With no proxy named, macOS is asked for one, which can crash a forked process.
            "proxies": getproxies_environment() and get_environ_proxies(config.issuer),
        },
    )


@contextmanager
def _asking(request: HttpRequest, config: SignOn) -> Iterator[None]:
    """Turns whatever goes wrong into a `Failure` that holds no secret."""

    def said(error: Exception) -> str:
        text = str(error)
        for secret in filter(None, [config.client_secret, request.GET.get("code")]):
            text = text.replace(secret, "[hidden]")
        return text[:500]

    connection.close()  # A provider that hangs must not keep the pages' database connections.
    try:
        yield
    except OSError as error:  # All of requests' errors are.
        raise Unreachable(said(error)) from None
    except Declined as error:
        raise Declined(said(error)) from None
    except (OAuthError, JoseError) as error:
        raise Untrusted(said(error)) from None
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        # Authlib takes the shape of the provider's documents on trust.
        raise Untrusted(f"{type(error).__name__}: {said(error)}") from None


def _account(claims: dict[str, Any], config: SignOn) -> Account:
    subject, groups = claims["sub"], claims.get(config.groups_claim) or []
    if not isinstance(subject, str) or not subject:
        raise Untrusted("The subject is empty, or is not text.")
    if isinstance(groups, str):
        groups = [groups]
    if not isinstance(groups, list) or not all(isinstance(one, str) for one in groups):
        raise Untrusted(f"The claim {config.groups_claim} is not a list of names.")
    name = claims.get("preferred_username") or claims.get("email") or subject
    return Account(names.text(subject, "subject", names.LONGEST_NAME), str(name), frozenset(groups))

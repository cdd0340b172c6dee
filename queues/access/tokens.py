import base64
import hashlib
import json
import secrets
from collections.abc import Collection

from django.db import connection
from django.utils.crypto import salted_hmac

from queues.access.principals import TOKEN, Entrance, Principal
from queues.access.roles import PERMISSIONS, Role

LIVE = "revoked_at IS NULL AND (expires_at IS NULL OR expires_at > now())"
# Raw, because every API request runs it and the ORM would treble its cost. A message of two
# statements can take no parameters, and a digest is only hexadecimal digits.
FIND = f"""
    SELECT id, name, role, namespaces::text,
        last_used_at IS NULL OR last_used_at < now() - interval '1 minute'
    FROM deck_token
    WHERE digest = '%s' AND {LIVE}
"""
# Requests that share a token must neither queue on its row nor fail to serialise over it.
NOTE_USE = """
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    UPDATE deck_token SET last_used_at = now()
    WHERE id = (SELECT id FROM deck_token WHERE id = %d FOR UPDATE SKIP LOCKED)
"""


def new_secret(seed: str | None = None) -> str:
    """A `seed` must be random too. It gives the same secret again, without storing either."""
    mac = salted_hmac(__name__, seed, algorithm="sha256") if seed else None
    bits = mac.digest() if mac else secrets.token_bytes(32)
    return f"deck_{base64.urlsafe_b64encode(bits).decode().rstrip('=')}"


def digest(secret: str) -> str:
    """A fast hash is enough: the secret is 256 random bits, not a password."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def principal_for_token(
    secret: str, entrance: Entrance = Entrance.API, *, first: str = ""
) -> Principal | None:
    """None if the token is unknown, revoked or expired. The SQL `first` shares the round trip."""
    with connection.cursor() as cursor:
        cursor.execute(f"{first}; {FIND % digest(secret.strip())}")
        if first:
            cursor.nextset()
        if (row := cursor.fetchone()) is None:
            return None
        token_id, name, role, namespaces, use_is_news = row
        if use_is_news:
            cursor.execute(NOTE_USE % token_id)
    permissions, bound = PERMISSIONS[Role(role)], frozenset(json.loads(namespaces))
    return Principal(TOKEN, str(token_id), name, entrance, permissions, bound)


def live_token_ids(ids: Collection[int]) -> set[int]:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT id FROM deck_token WHERE id = ANY (%s) AND {LIVE}", [list(ids)])
        return {token_id for (token_id,) in cursor.fetchall()}

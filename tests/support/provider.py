"""An OpenID Connect provider on loopback. It is strict with Deck, and a test can make it err."""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import ECKey, RSAKey

CLIENT_ID, CLIENT_SECRET = "deck", "a client+secret/for:tests"
KEY = RSAKey.generate_key(2048, {"kid": "first"})
GROUPS = [
    {"group": "sre", "role": "admin", "namespaces": "all"},
    {"group": "everyone", "role": "viewer", "namespaces": "all"},
    {"group": "billing", "role": "operator", "namespaces": ["billing"]},
    {"group": "shop", "role": "operator", "namespaces": ["shop"]},
    {"group": "on-call", "role": "operator", "namespaces": "all"},
    {"group": "cn=leads,ou=billing", "role": "admin", "namespaces": ["billing"]},
]
PAGE = '<!doctype html><title>Provider</title><a href="{}">Allow</a> <a href="{}">Deny</a>'


def unpadded(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class Provider(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.env = {
            "DECK_OIDC_ISSUER": self.url,
            "DECK_OIDC_CLIENT_ID": CLIENT_ID,
            "DECK_OIDC_CLIENT_SECRET": CLIENT_SECRET,
            "DECK_OIDC_GROUPS": json.dumps(GROUPS),
        }
        self.key, self.published = KEY, KEY
        self.claims = {"sub": "1", "preferred_username": "on-call", "groups": ["on-call"]}
        self.userinfo, self.metadata = {}, {}
        self.answers = {}  # By path: a status and a body, in place of the right ones.
        self.sign = self.signed
        self.codes, self.secrets = {}, [CLIENT_SECRET]
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()

    def signed(self, claims):
        algorithm = "ES256" if isinstance(self.key, ECKey) else "RS256"
        return jwt.encode({"alg": algorithm, "kid": self.key.kid}, claims, self.key)

    def allow(self, url):
        """Where the browser is sent once the person has signed in here."""
        asked = dict(parse_qsl(urlsplit(url).query))
        assert (asked["client_id"], asked["response_type"]) == (CLIENT_ID, "code")
        assert asked["code_challenge_method"] == "S256"
        assert "openid" in asked["scope"].split()
        self.codes[code := secrets.token_urlsafe()] = asked
        self.secrets.append(code)
        return f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"

    def deny(self, url):
        asked = dict(parse_qsl(urlsplit(url).query))
        said = {"error": "access_denied", "error_description": "Not assigned"}
        return f"{asked['redirect_uri']}?{urlencode(said | {'state': asked['state']})}"

    def discovery(self):
        return {
            "issuer": self.url,
            "authorization_endpoint": f"{self.url}/authorize",
            "token_endpoint": f"{self.url}/token",
            "jwks_uri": f"{self.url}/keys",
            "userinfo_endpoint": f"{self.url}/userinfo",
            "id_token_signing_alg_values_supported": ["RS256", "ES256", "HS256", "none"],
            "token_endpoint_auth_methods_supported": ["client_secret_basic"],
        } | self.metadata

    def token(self, form, authorization):
        if "client_secret_basic" in self.discovery()["token_endpoint_auth_methods_supported"]:
            pair = base64.b64decode(authorization.removeprefix("Basic ")).decode()
            client = [unquote(part) for part in pair.split(":")]
        else:
            client = [form.get("client_id"), form.get("client_secret")]
        if client != [CLIENT_ID, CLIENT_SECRET]:
            return 401, {"error": "invalid_client"}
        asked, verifier = self.codes.pop(form.get("code"), None), form.get("code_verifier", "")
        proof = [unpadded(hashlib.sha256(verifier.encode()).digest()), form.get("redirect_uri")]
        if not asked or proof != [asked["code_challenge"], asked["redirect_uri"]]:
            return 400, {"error": "invalid_grant", "error_description": f"Bad {form.get('code')}"}
        at = int(time.time())
        usual = {"iss": self.url, "aud": CLIENT_ID, "iat": at, "exp": at + 3600}
        claims = usual | {"nonce": asked["nonce"]} | self.claims
        tokens = {
            "access_token": secrets.token_urlsafe(),
            "id_token": self.sign({name: one for name, one in claims.items() if one is not None}),
        }
        self.secrets += [verifier, *tokens.values()]
        return 200, tokens | {"token_type": "Bearer"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider, path = self.server, urlsplit(self.path).path
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        authorization = self.headers.get("Authorization", "")
        if path in provider.answers:
            status, answer = provider.answers[path]
        elif path == "/.well-known/openid-configuration":
            status, answer = 200, provider.discovery()
        elif path == "/authorize":
            status, answer = 200, PAGE.format(provider.allow(self.path), provider.deny(self.path))
        elif path == "/token":
            status, answer = provider.token(dict(parse_qsl(body)), authorization)
        elif path == "/keys":
            status, answer = 200, {"keys": [provider.published.as_dict(private=False)]}
        elif path == "/userinfo" and authorization.removeprefix("Bearer ") in provider.secrets:
            status, answer = 200, {"sub": provider.claims["sub"]} | provider.userinfo
        else:
            status, answer = 404, ""
        page = isinstance(answer, str)
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if page else "application/json")
        self.end_headers()
        self.wfile.write((answer if page else json.dumps(answer)).encode())

    do_POST = do_GET

    def log_message(self, *arguments):
        pass

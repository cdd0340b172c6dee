"""The manual's own example, under real nginx, at the root and under a path."""

import json
import ssl
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from types import SimpleNamespace

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from django.conf import settings
from playwright.sync_api import expect

from queues.api.requests import LARGEST_BODY
from queues.controls.pauses import pause
from queues.models import Pause
from tests.support import free_port, require_program, wait_until
from tests.support.api import VERSIONS
from tests.support.deck import add_jobs, operator, state, target
from tests.support.manual import examples
from tests.support.provider import Provider

pytestmark = pytest.mark.slow

[EXAMPLE] = examples("docs/deployment.md", "nginx")
AROUND = """
    daemon off; master_process off; pid {folder}/pid; events {{}}
    http {{
        access_log off; {temporary}
        server {{
            listen 127.0.0.1:{port} ssl; ssl_certificate {pem}; ssl_certificate_key {pem};
            {example}
        }}
    }}
"""
GATE = """
import time
from deck_client.gate import Gate, Status

class Idle:
    queues = lambda self: ["gated"]
    status = lambda self, queue: Status(stopped=True, running=0)
    backlog = lambda self, queue: 0

gate = Gate("rq", Idle())
gate.start()
assert not gate.held("gated")
print("running")
while not gate.held("gated"):
    time.sleep(0.05)
"""


@pytest.fixture
def pem(tmp_path):
    """A key, and a certificate for 127.0.0.1 that it signed."""
    key, at = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=tests")
    day = timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, at - day, at + day)
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    form = serialization.Encoding.PEM
    private = key.private_bytes(
        form, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (path := tmp_path / "tls.pem").write_bytes(private + certificate.public_bytes(form))
    return path


@pytest.fixture
def behind_nginx(server, spawn, pem, tmp_path):
    nginx = require_program("nginx")

    def behind_nginx(path, env=None):
        port = free_port()
        url = f"https://127.0.0.1:{port}{path}"
        site = server({"DECK_PUBLIC_URL": url, "SSL_CERT_FILE": pem, **(env or {})})
        assert "http://10.0.0.5:8000;" in EXAMPLE
        example = EXAMPLE.replace("http://10.0.0.5:8000", site.url)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        (config := tmp_path / "nginx.conf").write_text(
            AROUND.format(
                folder=tmp_path,
                temporary=" ".join(f"{kind}_temp_path {tmp_path}/{kind};" for kind in kinds),
                port=port,
                pem=pem,
                example=example.replace("location / ", f"location {path}/ "),
            )
        )
        proxy = spawn(nginx, "-e", "stderr", "-c", config)
        trust = ssl.create_default_context(cafile=pem)
        client = httpx.Client(base_url=url, verify=trust, timeout=90, trust_env=False)

        def answers():
            assert proxy.poll() is None, proxy.output()
            with suppress(httpx.TransportError):
                return client.get("/api/ready").is_success

        wait_until(answers)
        clients.append(client)
        return SimpleNamespace(url=url, client=client, site=site)

    clients = []
    yield behind_nginx
    for client in clients:
        client.close()


def test_the_example_passes_decks_largest_bodies(behind_nginx, make_token):
    client = behind_nginx("").client
    worker = VERSIONS | {"Authorization": f"Bearer {make_token('worker')}"}
    body = json.dumps({"worker_id": "large", "task_queue": "mail", "runtime": "python"})

    def register(size):
        headers = worker | {"Content-Type": "application/json"}
        return client.post("/api/worker/register", content=body.ljust(size), headers=headers)

    assert register(LARGEST_BODY).is_success
    assert register(LARGEST_BODY + 1).json()["reason"] == "payload_too_large"
    largest = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    assert "The form had expired" in client.post("/login/", content=b"a" * largest).text


def test_everything_works_under_a_path(behind_nginx, pem, browser, spawn, make_token, request):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(pem)
    provider = Provider(tls)
    request.addfinalizer(provider.stop)
    deck = behind_nginx("/Ops/deck", provider.env | {"no_proxy": "127.0.0.1"})
    add_jobs(queue="mail/eu")
    page, answers = browser.new_page(ignore_https_errors=True), []
    page.on("response", lambda answer: answers.append((answer.url, answer.status)))

    page.goto(deck.url)
    page.get_by_role("link", name="Use single sign-on").click()
    page.get_by_role("link", name="Allow").click()
    expect(page).to_have_url(f"{deck.url}/")
    assert {cookie["path"] for cookie in page.context.cookies()} == {"/Ops/deck/"}

    env = {"DECK_URL": deck.url, "DECK_TOKEN": make_token(), "SSL_CERT_FILE": pem}
    spawn(
        "python", "-m", "deck_client.ctl", "pause", "mail/eu", "--reason", "upkeep", env=env
    ).finish()
    expect(page.get_by_text("upkeep").first).to_be_visible()  # By a refresh.
    page.get_by_role("link", name="Resume mail/eu").click()
    page.locator("#dialog").get_by_role("button", name="Resume").click()
    wait_until(lambda: page.wait_for_timeout(50) or not state("mail/eu").holds)
    assert Pause.objects.count() == 1
    for path in ("/", "/jobs/", "/admin/queues/auditentry/"):
        page.goto(deck.url + path)
        links = page.evaluate("Array.from(document.links, link => link.href)")
        assert [link for link in links if not link.startswith(deck.url)] == []
    page.goto(f"{deck.url}/api/docs")
    expect(page.get_by_text("/api/health").first).to_be_visible()
    ours = [(url, status) for url, status in answers if not url.startswith((provider.url, "data:"))]
    assert [one for one in ours if not one[0].startswith(deck.url) or one[1] >= 400] == []

    env["DECK_TOKEN"] = make_token("worker")
    gate = spawn("python", "-c", GATE, env=env)
    gate.wait_for_output("running")
    pause(operator, target("gated"))
    gate.finish()

    worker = VERSIONS | {"Authorization": f"Bearer {env['DECK_TOKEN']}"}
    who = {"worker_id": "far", "task_queue": "empty", "runtime": "python"}
    deck.client.post("/api/worker/register", json=who, headers=worker).raise_for_status()
    for url in (deck.url, f"{deck.site.url}/Ops/deck", deck.site.url):
        poll = deck.client.post(
            f"{url}/api/worker/activity-tasks/poll",
            json=who | {"timeout_seconds": 1},
            headers=worker | {"X-Forwarded-Proto": "https"},
        )
        assert poll.status_code == 200  # One that is not kept open answers 429.

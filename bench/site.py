"""A trial's web server, with a signed-in browser and an operator's API client."""

from contextlib import suppress
from functools import cached_property

import httpx
import psutil

from bench.rig import PASSWORD, Trial, free_port, wait_for


class Site:
    def __init__(self, trial: Trial) -> None:
        self.trial, self.port = trial, free_port()
        address = f"127.0.0.1:{self.port}"
        self.url = f"http://{address}"
        if trial.system == "deck":
            self.server = trial.spawn("deck", "serve", "--bind", address)
            login = "/login/"
        else:
            application = "django.core.wsgi:get_wsgi_application()"
            options = ["--bind", address, "--threads", "4", "--no-control-socket"]
            self.server = trial.spawn("gunicorn", *options, application)
            login = "/admin/login/"
        self.browser = httpx.Client(base_url=self.url, trust_env=False, timeout=120)
        wait_for(lambda: self._sign_in(login))

    def _sign_in(self, path: str) -> bool:
        with suppress(httpx.TransportError):
            [csrf] = self.browser.get(path).cookies.values()
            form = {"username": "bench", "password": PASSWORD, "csrfmiddlewaretoken": csrf}
            return self.browser.post(path, data=form).is_redirect
        return False

    @cached_property
    def tokens(self) -> dict[str, str]:
        return {
            role: self.trial.run("deck", "token", "create", role, "--role", role)
            for role in ("operator", "worker")
        }

    @cached_property
    def api(self) -> httpx.Client:
        headers = {
            "Authorization": f"Bearer {self.tokens['operator']}",
            "X-Durable-Workflow-Control-Plane-Version": "2",
        }
        return httpx.Client(base_url=self.url, headers=headers, trust_env=False, timeout=120)

    @property
    def web_processes(self) -> list[psutil.Process]:
        return self.server.children()

    def page_ms(self, path: str) -> float:
        return milliseconds(self.browser.get(path))

    def control_ms(self, queue: str, verb: str) -> float:
        return milliseconds(self.api.post(f"/api/task-queues/{queue}/activity-dispatch/{verb}"))


def milliseconds(response: httpx.Response) -> float:
    return response.raise_for_status().elapsed.total_seconds() * 1000

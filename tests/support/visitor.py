"""Uses the pages as a browser with no JavaScript would: by their links, labels and buttons."""

from urllib.parse import urlencode, urljoin

from bs4 import BeautifulSoup
from django.test import Client
from django.urls import reverse

from queues.dispatch import gates, workers
from queues.models import Engine
from tests.support.deck import state

DIALOG = {"HX-Request": "true", "HX-Target": "dialog"}
REFRESH = {"HX-Request": "true", "HX-Target": "fresh"}


def url(name, **query):
    return f"{reverse(f'queues:{name}')}?{urlencode(query)}".removesuffix("?")


def words(element):
    return " ".join(element.get_text().split())


class Seen:
    def __init__(self, client, response):
        self.client, self.response, self.status = client, response, response.status_code
        self.html = BeautifulSoup(response.content, "html.parser")
        self.url = response.wsgi_request.get_full_path()

    def text(self, selector="main"):
        return " ".join(words(found) for found in self.html.select(selector))

    def texts(self, selector):
        return [words(found) for found in self.html.select(selector)]

    def follow(self, label, within="main"):
        links = self.html.select(f"{within} a")
        link = next(a for a in links if label in (a.get_text(), words(a), a.get("aria-label")))
        href = urljoin(self.url, link["href"])
        return Seen(self.client, self.client.get(href, headers=self._referer()))

    def form(self, button, **typed):
        """Where the button posts, and what."""
        pressed = next(b for b in self.html.select("form button") if words(b) == button)
        form, data = pressed.find_parent("form"), {}
        for field in form.select("input[name]:not([type=radio], [name=trial]), input[checked]"):
            data[field["name"]] = field.get("value", "on" if field.has_attr("checked") else "")
        for field in form.select("textarea"):
            data[field["name"]] = field.get_text().strip()
        for field in form.select("select"):
            data[field["name"]] = (field.select_one("[selected]") or field.option)["value"]
        if pressed.get("name"):
            data[pressed["name"]] = pressed["value"]
        return pressed.get("formaction") or form["action"], data | typed

    def press(self, button, **typed):
        action, data = self.form(button, **typed)
        response = self.client.post(action, data, follow=True, headers=self._referer())
        return Seen(self.client, response)

    def _referer(self):
        return {"Referer": f"http://testserver{self.url}"}


class Visitor:
    def __init__(self, user):
        self.user, self.client = user, Client(enforce_csrf_checks=True)
        self.client.force_login(user)

    def open(self, name="overview", headers=None, **query):
        return Seen(self.client, self.client.get(url(name, **query), headers=headers, follow=True))


def add_worker(name="worker", queues=("default",), engine=Engine.DJANGO, **fields):
    workers.register("default", name, engine, queues, silent_after_seconds=600, **fields)


def report_gate(name, queue, engine=Engine.CELERY, stopped=False, sends_totals=False, **report):
    versions = [hold.version for hold in state(queue).holds] if stopped else []
    queues = {queue: {"stopped_for": versions, "running": 0, "backlog": 0, **report}}
    gates.report("default", name, engine, 1, queues, sends_totals=sends_totals)


def page_of(visitor, job_id):
    return Seen(visitor.client, visitor.client.get(f"/jobs/{job_id}/"))

"""A person at the pages of a real server, whichever release it is."""

import httpx
from bs4 import BeautifulSoup

from tests.support.deck import PASSWORD


class Person(httpx.Client):
    def __init__(self, url, cookies=None):
        super().__init__(base_url=url, follow_redirects=True, timeout=60, trust_env=False)
        for name, value in (cookies or {}).items():
            self.cookies.set(name, value, domain=self.base_url.host)

    def read(self, path, **query):
        return _words(self.get(path, params=query))

    def sign_in(self, name, path="/login/"):
        answer = self._submit(self.get(path), "password", username=name, password=PASSWORD)
        assert answer.history, f"{name} cannot sign in: {_words(answer)}"

    def preview(self, action, *job_ids):
        """The path of the repair's confirm step."""
        form = {"job": job_ids, "csrfmiddlewaretoken": self.cookies["deck_csrf"]}
        answer = self.post("/repairs/preview/", params={"action": action}, data=form)
        return answer.raise_for_status().url.raw_path.decode()

    def confirm(self, path, reason=""):
        self._submit(self.get(path), "confirmed", reason=reason).raise_for_status()

    def _submit(self, page, field, **typed):
        html = BeautifulSoup(page.raise_for_status().text, "html.parser")
        form = html.select_one(f"form:has([name={field}])")
        hidden = {one["name"]: one.get("value", "") for one in form.select("[type=hidden]")}
        return self.post(page.url, data=hidden | typed)


def _words(page):
    return " ".join(BeautifulSoup(page.raise_for_status().text, "html.parser").text.split())

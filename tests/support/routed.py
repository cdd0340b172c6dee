"""A browser that only reads pages needs no server."""

from urllib.parse import urlsplit

from django.contrib.staticfiles import finders


def serve_in_process(page, client):
    def serve(route):
        path = urlsplit(route.request.url).path
        if path.startswith("/static/"):
            return route.fulfill(path=finders.find(path.removeprefix("/static/")))
        answer = client.get(path)
        return route.fulfill(body=answer.content, content_type=answer["Content-Type"])

    page.route("**/*", serve)

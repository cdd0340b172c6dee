from django.urls import URLPattern, URLResolver, path, re_path

from queues.api.routes import api
from queues.api.view import view_of

view = view_of(api)

urlpatterns: list[URLPattern | URLResolver] = [
    re_path(r"^api/(?P<rest>[\s\S]*)\Z", view, {"root": "api/"}, name="api"),
    path("metrics", view, {"root": "metrics"}, name="metrics"),
]

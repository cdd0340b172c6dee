from django.urls import URLPattern, URLResolver, include, path

from queues.web import frame

urlpatterns: list[URLPattern | URLResolver] = [
    path("", frame.only_banners, name="overview"),
    path("queue/", frame.only_banners, name="queue"),
    path("banners/", frame.only_banners, name="banners"),
    path("", include("queues.web.history.urls")),
    path("", include("queues.web.windows.urls")),
    path("", include("queues.web.jobs.urls")),
]

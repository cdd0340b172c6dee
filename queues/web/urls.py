from django.urls import URLPattern, URLResolver, include, path

from queues.web import layout

urlpatterns: list[URLPattern | URLResolver] = [
    path("banners/", layout.only_banners, name="banners"),
    path("", include("queues.web.queues.urls")),
    path("", include("queues.web.jobs.urls")),
    path("", include("queues.web.failures.urls")),
    path("", include("queues.web.workers.urls")),
    path("", include("queues.web.schedules.urls")),
    path("", include("queues.web.windows.urls")),
    path("", include("queues.web.activity.urls")),
    path("", include("queues.web.namespaces.urls")),
]

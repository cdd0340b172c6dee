from django.urls import URLPattern, URLResolver, include, path

from queues.web import active, builds, frame, limits, overview, pause, queue, resume, workers

urlpatterns: list[URLPattern | URLResolver] = [
    path("", overview.overview, name="overview"),
    path("queue/", queue.queue, name="queue"),
    path("pause/", pause.pause, name="pause"),
    path("pause/all/", pause.pause_all, name="pause_all"),
    path("pause/by-name/", pause.pause_by_name, name="pause_by_name"),
    path("pause/move/", pause.move_deadline, name="move_deadline"),
    path("resume/", resume.resume, name="resume"),
    path("resume/now/", resume.resume_now, name="resume_now"),
    path("resume/estimate/", resume.estimate, name="estimate"),
    path("limits/", limits.limits, name="limits"),
    path("activate/", active.set_active, {"active": True}, name="activate"),
    path("deactivate/", active.set_active, {"active": False}, name="deactivate"),
    path("builds/drain/", builds.set_drained, {"drained": True}, name="drain_build"),
    path("builds/resume/", builds.set_drained, {"drained": False}, name="resume_build"),
    path("workers/", workers.workers, name="workers"),
    path("workers/forget/", workers.forget, name="forget_worker"),
    path("engines/forget/", workers.forget_engine, name="forget_engine"),
    path("banners/", frame.only_banners, name="banners"),
    path("", include("queues.web.history.urls")),
    path("", include("queues.web.windows.urls")),
    path("", include("queues.web.jobs.urls")),
]

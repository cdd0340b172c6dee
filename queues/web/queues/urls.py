from django.urls import path

from queues.web.queues import (
    active,
    builds,
    charts,
    details,
    limits,
    narrow,
    overview,
    pause,
    removal,
    resume,
    several,
)

urlpatterns = [
    path("", overview.overview, name="overview"),
    path("queue/", details.queue, name="queue"),
    path("queue/charts/", charts.charts_fragment, name="charts"),
    path("tasks-and-groups/", narrow.listing, name="narrow"),
    path("tasks-and-groups/by-name/", narrow.by_name, name="narrow_by_name"),
    path("pause/", pause.pause, name="pause"),
    path("pause/all/", pause.pause_all, name="pause_all"),
    path("pause/by-name/", pause.pause_by_name, name="pause_by_name"),
    path("pause/several/", several.pause_several, name="pause_several"),
    path("pause/move/", pause.move_deadline, name="move_deadline"),
    path("resume/", resume.resume, name="resume"),
    path("resume/several/", several.resume_several, name="resume_several"),
    path("resume/now/", resume.resume_now, name="resume_now"),
    path("resume/estimate/", resume.estimate, name="estimate"),
    path("limits/", limits.limits, name="limits"),
    path("activate/", active.set_active, {"active": True}, name="activate"),
    path("deactivate/", active.set_active, {"active": False}, name="deactivate"),
    path("queue/remove/", removal.remove_queue, name="remove_queue"),
    path("builds/drain/", builds.set_draining, {"draining": True}, name="drain_build"),
    path("builds/resume/", builds.set_draining, {"draining": False}, name="resume_build"),
]

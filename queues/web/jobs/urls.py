from django.urls import path

from queues.web.jobs import details, lists, repairs

urlpatterns = [
    path("jobs/", lists.jobs_page, name="jobs"),
    path("jobs/find/", details.find_page, name="find_job"),
    path("jobs/<int:job_id>/", details.job_page, name="job"),
    path("repairs/preview/", repairs.preview, name="preview_repair"),
    path("repairs/<int:repair_id>/", repairs.progress_page, name="repair"),
    path("repairs/<int:repair_id>/confirm/", repairs.confirm_step, name="confirm_repair"),
    path("repairs/<int:repair_id>/stop/", repairs.stop, name="stop_repair"),
]

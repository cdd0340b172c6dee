from django.urls import path

from queues.web.history import activity, charts

urlpatterns = [
    path("activity/", activity.activity_page, name="activity"),
    path("queue/charts/", charts.charts_fragment, name="charts"),
]

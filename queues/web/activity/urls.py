from django.urls import path

from queues.web.activity import views

urlpatterns = [
    path("activity/", views.activity_page, name="activity"),
]

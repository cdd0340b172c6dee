from django.urls import path

from queues.web.workers import views

urlpatterns = [
    path("workers/", views.workers, name="workers"),
    path("workers/forget/", views.forget, name="forget_worker"),
    path("engines/forget/", views.forget_engine, name="forget_engine"),
]

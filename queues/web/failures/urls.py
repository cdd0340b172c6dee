from django.urls import path

from queues.web.failures import views

urlpatterns = [
    path("failures/", views.failures_page, name="failures"),
]

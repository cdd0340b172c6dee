from django.urls import path

from queues.web.windows import adding, views

urlpatterns = [
    path("windows/", views.windows_page, name="windows"),
    path("windows/add/", adding.add, name="add_window"),
    path("windows/<int:window_id>/remove/", views.remove, name="remove_window"),
]

from django.urls import path

from queues.web.schedules import views

urlpatterns = [
    path("schedules/", views.schedules_page, name="schedules"),
    path("schedules/run/", views.run_now, name="run_schedule"),
    path("schedules/switch-off/", views.switch_off, name="switch_off_schedule"),
    path("schedules/switch-on/", views.switch_on, name="switch_on_schedule"),
]

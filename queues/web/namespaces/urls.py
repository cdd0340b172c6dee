from django.urls import path

from queues.web.namespaces import changing, views

urlpatterns = [
    path("namespaces/", views.namespaces, name="namespaces"),
    path("namespaces/add/", changing.add, name="add_namespace"),
    path("namespaces/edit/", changing.edit, name="edit_namespace"),
    path("namespaces/delete/", changing.delete, name="delete_namespace"),
]

from django.contrib import admin

from queues import names
from queues.access import Permission
from queues.admin.bound import NamespaceFilter, ReadOnlyAdmin
from queues.limits import LIMIT_FIELDS
from queues.models import Pause, Queue
from queues.wording.actors import actor_name


@admin.register(Queue)
class QueueAdmin(ReadOnlyAdmin):
    permission = Permission.VIEW
    list_display = ("visible_name", "namespace", "active", *LIMIT_FIELDS)
    list_filter = (NamespaceFilter, "active")
    search_fields = ("name",)
    ordering = ("namespace", "name")

    @admin.display(description="name", ordering="name")
    def visible_name(self, queue: Queue) -> str:
        return names.visible(queue.name)


@admin.register(Pause)
class PauseAdmin(ReadOnlyAdmin):
    list_display = ("__str__", "paused_at", "by", "deadline", "resumed_at", "reason")
    list_filter = (NamespaceFilter, "paused_at")
    search_fields = ("queue", "key", "reason")
    ordering = ("-id",)
    sortable_by = ()

    def by(self, pause: Pause) -> str:
        return actor_name(pause.paused_by)

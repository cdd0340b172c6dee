"""What the forms for a person's access and a group's have in common."""

from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from queues.errors import Busy, Changed
from queues.models import Namespace


def namespace_choices(bound: list[str]) -> list[tuple[str, str]]:
    """A binding outlives its namespace. Left off a form, saving could widen it to all."""
    names = {*Namespace.objects.values_list("name", flat=True), *bound}
    return [(name, name) for name in sorted(names)]


class ChangesAccess(admin.ModelAdmin):  # type: ignore[type-arg]
    """Shows the form afresh, with the cause, when its change could not be made."""

    whose: str

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            return super().changeform_view(request, *args, **kwargs)
        except Changed:
            messages.error(
                request,
                f"Someone changed this {self.whose} access after you opened the form, "
                "so nothing was saved. This is how it stands now.",
            )
        except Busy as error:
            messages.error(request, str(error))
        return HttpResponseRedirect(request.get_full_path())

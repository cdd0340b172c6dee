"""Links to the same list, for a filter that was given only part of a name."""

from queues.filters.jobs import FailuresForm
from queues.reports import suggestions
from queues.web.page import Page


def near_links(
    page: Page, form: FailuresForm, view: str, **query: object
) -> list[tuple[str, list[tuple[str, str]]]]:
    """Each such field, with its names and their addresses."""
    return [
        (field, [(name, page.url(view, **query, **form.typed | {field: name})) for name in names])
        for field, _, names in (
            suggestions.near(page.principal, form.wanted) if form.wanted else []
        )
    ]

"""The checks in front of every page: who is asking, may they, and about which namespace."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cache, cached_property, wraps
from typing import Any, Concatenate, ParamSpec
from urllib.parse import quote_plus, urlsplit

from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import redirect_to_login
from django.db import InterfaceError, OperationalError, transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.template.loader import render_to_string
from django.templatetags.static import static
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_protect
from django.views.decorators.http import require_http_methods
from django.views.decorators.vary import vary_on_headers
from django_htmx.middleware import HtmxDetails

from queues import errors, names
from queues.access import Permission, Principal, principal_of
from queues.db import schema
from queues.db.targets import Target
from queues.logs import Events
from queues.reports import queues
from queues.reports.findings import Finding
from queues.reports.holds import Holds, holds_in
from queues.reports.narrow import NarrowState, narrow_states
from queues.reports.recent import Recent, recent
from queues.reports.trials import TrialState, trials
from queues.reports.verdict import findings_by_queue

log = Events(__name__)
P = ParamSpec("P")

_POLICY = (
    "default-src 'none'; script-src {files}; style-src {files}; img-src {files}; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
# The first that matches.
REFUSALS = (
    (errors.Invalid, 400, "Deck cannot use this request"),
    (errors.Forbidden, 403, "Not allowed"),
    (errors.NotFound, 404, "Not found"),
    (errors.Conflict, 409, "Nothing was changed"),
    (errors.DeckError, 503, "Deck cannot do this now"),
)


@dataclass
class Page:
    """A request that has passed the checks."""

    request: HttpRequest
    principal: Principal
    namespace: str
    namespaces: list[str]  # All that the user may see.

    @property
    def target(self) -> Target:
        """The queue in `?queue=`, or without one the whole namespace."""
        return Target(self.namespace, self.request.GET.get("queue") or None)

    @property
    def controlled(self) -> Target:
        """The same, or the `?task=` or `?group=`. Only for controls: elsewhere those filter."""
        asked = self.request.GET
        return Target(self.namespace, self.target.queue, asked.get("task"), asked.get("group"))

    @property
    def queue(self) -> str:
        return names.queue(self.request.GET.get("queue", ""))

    @cached_property
    def holds(self) -> Holds:
        return holds_in(self.principal, self.namespaces)

    @cached_property
    def overview(self) -> queues.Overview:
        return queues.overview_under(self.principal, self.holds, self.namespace)

    @cached_property
    def narrow(self) -> dict[Target, NarrowState]:
        """The tasks and groups that have a pause or a limit."""
        return narrow_states(self.principal, self.holds, self.namespace)

    @cached_property
    def trials(self) -> list[TrialState]:
        return trials(self.principal, self.namespace, self.holds)

    @cached_property
    def recent(self) -> dict[str, Recent]:
        return recent(self.principal, Target(self.namespace), self.overview.at)

    @cached_property
    def findings(self) -> dict[str, list[Finding]]:
        return findings_by_queue(self.overview.queues, self.recent)

    def in_namespace(self, namespace: str) -> "Page":
        """The same request about another of the user's namespaces, under the same holds."""
        if namespace == self.namespace:
            return self
        other = replace(self, namespace=namespace)
        other.holds = self.holds
        return other

    def read_again(self) -> None:
        """Forget the holds and queues that have been read so far."""
        for name in ("holds", "overview", "narrow", "trials", "recent", "findings"):
            vars(self).pop(name, None)

    def overview_with(self, wanted: Collection[str] | None) -> queues.Overview:
        """It has at least these queues, and all of them if the page has read them anyway."""
        if wanted is None or "overview" in vars(self):
            return self.overview
        return queues.overview_under(self.principal, self.holds, self.namespace, wanted)

    @cached_property
    def may(self) -> dict[str, bool]:
        return {one.value: self.principal.may(one, self.namespace) for one in Permission}

    def url(self, name: str, *args: object, **query: object) -> str:
        """A page of this namespace. Names go in the query, which no browser or proxy tidies."""
        given = [f"&{k}={quote_plus(str(v))}" for k, v in query.items() if v not in (None, "")]
        return f"{self.path(name, *args)}?namespace={self.namespace}{''.join(given)}"

    def path(self, name: str, *args: object) -> str:
        return self._reverse(name, args=args)

    @cached_property
    def _reverse(self) -> Callable[..., str]:
        """A list links to the same few pages from each row. Another request's paths may differ."""
        return cache(reverse)


def in_dialog(request: HttpRequest) -> bool:
    return HtmxDetails(request).target == "dialog"


def page_view(
    permission: Permission = Permission.VIEW,
    methods: tuple[str, ...] = ("GET", "HEAD"),
    *,
    anywhere: bool = False,
) -> Callable[[Callable[Concatenate[Page, P], HttpResponseBase]], Callable[..., HttpResponseBase]]:
    """Turn `view(page, ...)` into a Django view that needs `permission` in `?namespace=`.

    With `anywhere` it is about no one namespace, so that one need not exist.
    """

    def decorate(
        view: Callable[Concatenate[Page, P], HttpResponseBase],
    ) -> Callable[..., HttpResponseBase]:
        @transaction.non_atomic_requests
        @login_not_required  # A project's middleware would answer a refresh with its login page.
        @never_cache
        @vary_on_headers("HX-Request", "HX-Target")
        @require_http_methods(methods)
        @csrf_protect
        @wraps(view)
        def guarded(request: HttpRequest, /, *args: Any, **kwargs: Any) -> HttpResponseBase:
            response: HttpResponseBase
            try:
                if request.user.is_authenticated:
                    response = view(_admit(request, permission, anywhere), *args, **kwargs)
                else:
                    response = _sign_in(request)
            except errors.DeckError as error:
                _, status, title = next(row for row in REFUSALS if isinstance(error, row[0]))
                gone = isinstance(error, errors.NamespaceNotFound)
                response = _problem(request, status, title, str(error), signed_in=True, gone=gone)
            except (OperationalError, InterfaceError) as error:
                response = _outage(request, error)
            response.headers.setdefault("Content-Security-Policy", policy())
            return response

        vars(guarded).update(permission=permission, methods=methods)
        return guarded

    return decorate


def action_view(
    permission: Permission = Permission.CONTROL, *, anywhere: bool = False
) -> Callable[[Callable[Concatenate[Page, P], HttpResponseBase]], Callable[..., HttpResponseBase]]:
    return page_view(permission, ("GET", "HEAD", "POST"), anywhere=anywhere)


def policy() -> str:
    """A project may serve its static files from another host."""
    files = urlsplit(static("queues/deck.css"))
    origin = f"{files.scheme}://{files.netloc}".removeprefix("://")
    return _POLICY.format(files=f"'self' {origin}".strip())


def _admit(request: HttpRequest, permission: Permission, anywhere: bool) -> Page:
    schema.require_unchanged()
    principal = principal_of(request)
    if asked := request.GET.get("namespace"):
        namespace = names.namespace(asked)
    elif principal.reaches(names.DEFAULT_NAMESPACE):
        namespace = names.DEFAULT_NAMESPACE
    else:
        namespace = min(principal.namespaces)
    # Before the lookup, so that a refusal does not tell whether the namespace exists.
    principal.require(Permission.VIEW, namespace)
    principal.require(permission, namespace)
    visible = queues.namespace_names(principal)
    if namespace not in visible:
        if (asked or not visible) and not anywhere:
            raise errors.NamespaceNotFound(namespace)
        namespace = next(iter(visible), namespace)
    return Page(request, principal, namespace, visible)


def _sign_in(request: HttpRequest) -> HttpResponse:
    if HtmxDetails(request):
        explanation = "Nothing was changed. Sign in again in another tab, or reload this page."
        return _problem(request, 401, "You are signed out", explanation)
    back = request.get_full_path() if request.method != "POST" else reverse("queues:overview")
    return redirect_to_login(back)


def _outage(request: HttpRequest, error: Exception) -> HttpResponse:
    log.warning("database_unavailable", error=str(error))
    explanation = "It reconnects by itself. Reload this page in a moment."
    if request.method == "POST":
        explanation += " Then check whether your change took effect."
    response = _problem(request, 503, "Deck cannot reach its database", explanation)
    response["Retry-After"] = "5"
    return response


def _problem(
    request: HttpRequest,
    status: int,
    title: str,
    explanation: str,
    *,
    signed_in: bool = False,
    gone: bool = False,  # The namespace is.
) -> HttpResponse:
    """Reads nothing from the database unless `signed_in`, since that may be what failed."""
    context = {"title": title, "explanation": explanation, "signed_in": signed_in, "gone": gone}
    template = "queues/parts/problem.html" if in_dialog(request) else "queues/problem.html"
    body = render_to_string(template, context, request if signed_in else None)
    return HttpResponse(body, status=status, headers={"Deck-Problem": title})

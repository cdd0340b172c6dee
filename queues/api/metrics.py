from django.http import HttpResponse
from ninja import Router
from prometheus_client import generate_latest

from queues.access import Permission
from queues.api import auth
from queues.api.requests import Request
from queues.reports.metrics import Metrics

router = Router(tags=["Monitoring"])


@router.get("/metrics", auth=auth.Token(Permission.VIEW, namespaced=False))
def metrics(request: Request) -> HttpResponse:
    """Prometheus text, for every namespace that the token reaches."""
    text = generate_latest(Metrics(request.auth.principal))
    return HttpResponse(text, content_type="text/plain; version=0.0.4; charset=utf-8")

"""Every router, in the order that paths are tried."""

from queues import __version__
from queues.api import health, metrics
from queues.api.control import (
    activities,
    activity,
    builds,
    cluster,
    debug,
    figures,
    jobs,
    limits,
    namespaces,
    narrow,
    pauses,
    repairs,
    schedules,
    several,
    task_queues,
    trials,
    windows,
    workers,
)
from queues.api.docs import add_docs
from queues.api.gates import protocol
from queues.api.view import Api
from queues.api.worker import batches, leases, polls, registrations

api = Api(
    title="Deck",
    version=__version__,
    description="Pause, throttle and resume background work, and run jobs in any language. "
    "Make a token with `deck token create NAME --role ROLE`, and enter it under Authorize.",
)
add_docs(api)

api.add_router("api", pauses.router)
api.add_router("api", several.router)
api.add_router("api", limits.router)
api.add_router("api", narrow.router)
api.add_router("api", trials.router)
api.add_router("api", builds.router)
api.add_router("api", windows.router)
api.add_router("api", schedules.router)
api.add_router("api", task_queues.router)  # After those above: a queue's name takes any tail.
api.add_router("api", figures.router)
api.add_router("api", jobs.router)
api.add_router("api", repairs.router)
api.add_router("api", workers.router)
api.add_router("api", activity.router)
api.add_router("api", activities.router)
api.add_router("api", registrations.router)
api.add_router("api", polls.router)
api.add_router("api", leases.router)
api.add_router("api", batches.router)
api.add_router("api/gates", protocol.router)
api.add_router("api", debug.router)
api.add_router("api", namespaces.router)
api.add_router("api", cluster.router)  # After activities: it refuses the rest of /workflows.
api.add_router("api", health.router)
api.add_router("", metrics.router)

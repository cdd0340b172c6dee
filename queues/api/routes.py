"""Every router, in the order that paths are tried."""

from queues.api import gates, health, windows
from queues.api.frame import Api

api = Api(title="Deck")

api.add_router("api", health.router)
api.add_router("api/gates", gates.router)
api.add_router("api", windows.router)

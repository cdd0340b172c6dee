"""RQ workers that Deck can pause: `rq worker -w deck_client.rq.GatedWorker`."""

from deck_client.rq.worker import GatedSimpleWorker, GatedWorker, GateMixin

__all__ = ["GateMixin", "GatedSimpleWorker", "GatedWorker"]

from django.apps import AppConfig


class SiteConfig(AppConfig):
    name = "deck.site"

    def ready(self) -> None:
        from deck.site import pruning
        from queues.sweep import steps

        steps.STEPS.append(steps.Step("sessions", 600, lambda *_: pruning.prune()))

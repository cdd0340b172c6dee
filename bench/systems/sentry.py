"""sentry-sdk with its default integrations, and nowhere to send anything."""

import sentry_sdk
from sentry_sdk.envelope import Envelope
from sentry_sdk.transport import Transport


class Discard(Transport):
    def capture_envelope(self, envelope: Envelope) -> None:
        pass


def start(integration: str) -> None:
    sentry_sdk.init(dsn="", transport=Discard(), spotlight=False)
    if not sentry_sdk.get_client().get_integration(integration):
        raise RuntimeError(f"sentry-sdk did not switch on its {integration} integration.")

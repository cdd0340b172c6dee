"""`deckctl`: Deck's controls, for terminals and scripts."""

import atexit
import gc

import click

from deck_client.ctl.activity import activity
from deck_client.ctl.builds import builds
from deck_client.ctl.deck import connection_options
from deck_client.ctl.jobs import failures, jobs
from deck_client.ctl.limits import limits
from deck_client.ctl.namespaces import namespaces
from deck_client.ctl.pause import pause, resume
from deck_client.ctl.queues import queues
from deck_client.ctl.repairs import repairs
from deck_client.ctl.schedules import schedules
from deck_client.ctl.status import status
from deck_client.ctl.trials import end_trial
from deck_client.ctl.windows import windows
from deck_client.ctl.workers import workers


@click.group(
    commands=[
        *(status, pause, resume, end_trial, limits, windows, schedules),
        *(jobs, failures, repairs, workers, builds, activity, queues, namespaces),
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@connection_options
@click.version_option(package_name="queue-deck-client")
@click.pass_context
def main(context: click.Context, /, **options: str | bool | None) -> None:
    """Pause, throttle and resume Deck's queues.

    Set DECK_URL, DECK_TOKEN and, unless it is "default", DECK_NAMESPACE.
    """
    context.obj = options
    atexit.register(gc.freeze)  # Collecting on the way out is a tenth of a command's time.

"""For `celery -A`. The worker is given its broker on the command line."""

import deck_client.celery
from celery import Celery, signals

from chaos.gated.task import work

app = Celery(fixups=[])  # It is no Django project, whatever the environment says.
deck_client.celery.install(app)
app.task(name="work")(work)
signals.worker_ready.connect(lambda **_: print("worker_started"), weak=False)

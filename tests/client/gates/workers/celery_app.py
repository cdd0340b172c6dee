import json
import os
import sys
from pathlib import Path

import deck_client.celery
import hurry  # noqa: F401
import journal
import permits  # noqa: F401
import sabotage
import stall
import troubled
from celery import Celery, Task, signals
from celery.exceptions import SoftTimeLimitExceeded
from kombu import Exchange, Queue
from kombu.common import Broadcast

app = Celery(broker=os.environ["BROKER_URL"])
app.conf.update(json.loads(os.environ["CELERY_OPTIONS"]))
if os.environ.get("GATED") != "False":
    deck_client.celery.install(app)
if method := os.environ.get("SABOTAGE"):
    sabotage.install(method)
if os.environ.get("STALL_ONCE_ACCEPTED"):
    stall.install()
if version := os.environ.get("CLAIMED_VERSION"):
    sys.modules["celery"].__version__ = version

if topic := os.environ.get("TOPIC_QUEUES"):
    names = topic.split(",")
    app.conf.task_queues = [Queue(name, Exchange(names[0], "topic"), "#") for name in names]
if single := os.environ.get("SINGLE_CONSUMER_QUEUE"):
    arguments = {"x-single-active-consumer": True}
    app.conf.task_queues = [Queue(single, routing_key=single, queue_arguments=arguments)]
if broadcast := os.environ.get("BROADCAST_QUEUE"):
    app.conf.task_queues = [Queue(os.environ["PLAIN_QUEUE"]), Broadcast(broadcast)]
troubled.add_to(app)

if os.environ.get("SLOW_REPLACEMENT"):

    @signals.worker_process_shutdown.connect
    def leave(**_):
        journal.handle("stayleaving")

    @signals.worker_process_init.connect
    def replace(**_):
        if Path(os.environ["JOURNAL"]).with_name("stayleaving").exists():
            journal.handle("staystarting")


@app.task(name="handle", bind=True)
def handle(self, name):
    journal.handle(name, retries=self.request.retries)


@app.task(name="retried", bind=True)
def retried(self, name):
    journal.handle(name)
    if not self.request.retries:
        self.retry(countdown=0.3)


@app.task(name="tidy")
def tidy(name):
    try:
        journal.handle(f"long-{name}")
    except SoftTimeLimitExceeded:
        journal.handle(name)


@app.task(name="forward")
def forward(queue):
    app.send_task("handle", ["forwarded"], queue=queue)


@app.task(name="limited", rate_limit="2/s", Strategy=os.environ.get("STRATEGY", Task.Strategy))
def limited(name):
    journal.handle(name)

import os

import rq_config  # noqa: F401

SECRET_KEY = "only for tests"
INSTALLED_APPS = ["django_rq"]
RQ_QUEUES = {name: {"URL": os.environ["BROKER_URL"]} for name in os.environ["QUEUES"].split(",")}
RQ = {"WORKER_CLASS": "deck_client.rq.GatedWorker"}

"""The Celery application: `celery -A loopscope.celery worker`, and one `celery -A loopscope.celery beat`."""

import os

from celery import Celery
from django.conf import settings

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "loopscope.settings")

if not settings.REDIS_URL:
    raise SystemExit("loopscope: Celery needs REDIS_URL. Without it, `loopscope serve` sends alerts itself.")

app = Celery("loopscope", broker=settings.REDIS_URL, include=["alerts.tasks"])
app.conf.update(
    task_ignore_result=True,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_transport_options={"socket_timeout": 10, "socket_connect_timeout": 10},
    # A thread for every target and two to plan with, so that targets which hang leave room for the rest.
    worker_pool="threads",
    worker_concurrency=len(settings.LOOPSCOPE_ALERTS.targets) + 2,
    # Retries, waits and reminders are kept in the database; the beat only has someone look at it.
    beat_scheduler="celery.beat:Scheduler",
    beat_schedule={"alerts": {"task": "alerts.tick", "schedule": 3, "options": {"expires": 10}}},
)

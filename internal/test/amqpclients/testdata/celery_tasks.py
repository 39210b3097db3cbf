"""The application that celery_client.py and its workers share. The broker's URL is in CELERY_BROKER_URL."""

import signal
import time

from celery import Celery

app = Celery("celery_tasks", backend="rpc://")


@app.task
def divide(a, b):
    return a / b


@app.task
def now():
    return time.time()


@app.task(bind=True)
def succeed_at_the_third_try(self):
    if self.request.retries < 2:
        raise self.retry(countdown=0.1)
    return self.request.retries


@app.task(bind=True, acks_late=True)
def hang_unless_redelivered(self):
    if not self.request.delivery_info["redelivered"]:
        with app.connection() as connection, connection.SimpleQueue("hanging") as hanging:
            hanging.put(self.request.hostname)
        signal.pause()
    return self.request.hostname

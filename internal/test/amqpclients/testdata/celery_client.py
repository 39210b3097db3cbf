"""Starts Celery workers, and gives them tasks. It takes the AMQP door's URL."""

import contextlib
import os
import signal
import subprocess
import sys
import time
import unittest

import celery_tasks as tasks

os.environ["CELERY_BROKER_URL"] = sys.argv.pop()
PATIENCE = 90


@contextlib.contextmanager
def worker(name):
    """Runs one, and then kills it and its pool without warning."""
    command = [sys.executable, "-B", "-m", "celery", "--quiet", "--app", "celery_tasks", "worker", "--concurrency", "2", "--hostname", name]
    with subprocess.Popen(command, start_new_session=True) as process:
        try:
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)


class Celery(unittest.TestCase):
    def test_tasks_run_and_outlive_their_worker(self):
        early = tasks.divide.delay(6, 3)
        with worker("first@test"):
            self.assertEqual(early.get(PATIENCE), 2)
            self.check_results()
            self.check_retries_and_countdowns()
            self.check_ping("first@test")
            interrupted = tasks.hang_unless_redelivered.delay()
            with tasks.app.connection() as connection, connection.SimpleQueue("hanging") as hanging:
                self.assertEqual(hanging.get(timeout=PATIENCE).payload, "first@test")
        with worker("second@test"):
            self.assertEqual(interrupted.get(PATIENCE), "second@test")
            self.check_ping("second@test")

    def check_results(self):
        results = [tasks.divide.delay(n, 2) for n in range(30)]
        self.assertEqual([result.get(PATIENCE) for result in results], [n / 2 for n in range(30)])
        chain = tasks.divide.s(8, 2) | tasks.divide.s(4)
        self.assertEqual(chain.delay().get(PATIENCE), 1)
        with self.assertRaises(ZeroDivisionError):
            tasks.divide.delay(1, 0).get(PATIENCE)

    def check_retries_and_countdowns(self):
        due = time.time() + 0.5
        later = tasks.now.apply_async(countdown=0.5)
        self.assertEqual(tasks.succeed_at_the_third_try.delay().get(PATIENCE), 2)
        self.assertGreater(later.get(PATIENCE), due - 0.01)

    def check_ping(self, name):
        self.assertEqual(tasks.app.control.inspect(timeout=PATIENCE, limit=1).ping(), {name: {"ok": "pong"}})


unittest.main()

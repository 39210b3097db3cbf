"""Charges the orders that are published to orders/<region>/created."""

import argparse
import json

import redis

QUEUE = "billing"


def charge(order):
    if order["amount"] <= 0:
        raise ValueError("the amount must be more than 0")
    print(f"charged {order['amount']!r} for order {order['id']!r}", flush=True)


def drain(r):
    """Handles messages until none is left."""
    while (message := json.loads(r.execute_command("msg.pull", QUEUE))) is not None:
        try:
            charge(json.loads(message["value"]))
        except Exception as error:  # the message is kept with it, for msg.retry
            r.execute_command("msg.fail", QUEUE, message["key"], repr(error))
        else:
            r.execute_command("msg.complete", QUEUE, message["key"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", nargs="?", default="redis://127.0.0.1:9001")
    r = redis.Redis.from_url(parser.parse_args().url, decode_responses=True)

    try:
        r.execute_command("consumer.create", QUEUE, "orders/+/created", 0)
    except redis.ResponseError as error:
        if str(error) != "004:consumer_exists":
            raise

    # The first event confirms the subscription, so the backlog is drained at once.
    notices = r.pubsub()
    notices.subscribe(QUEUE)
    for _ in notices.listen():
        drain(r)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        pass

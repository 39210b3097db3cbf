"""Charges the orders in the queue billing. See docs/guide/worker.md."""

import signal
import threading

import pika
from bank import charge
from pika.adapters.blocking_connection import BlockingChannel
from pika.spec import Basic

stopping = threading.Event()
signal.signal(signal.SIGINT, lambda _signal, _frame: stopping.set())
signal.signal(signal.SIGTERM, lambda _signal, _frame: stopping.set())


def handle(channel: BlockingChannel, delivery: Basic.Deliver, _: pika.BasicProperties, body: bytes) -> None:
    try:
        charge(body.decode())
        settle = channel.basic_ack
    except Exception as error:
        print(error)
        settle = channel.basic_nack
    if stopping.is_set():
        channel.stop_consuming()  # before the ack, or the broker would send the next message
    settle(delivery.delivery_tag)


with pika.BlockingConnection(pika.URLParameters("amqp://127.0.0.1:5672")) as connection:
    channel = connection.channel()
    channel.basic_qos(prefetch_count=1)
    channel.basic_consume("billing", handle)
    while not stopping.is_set():
        connection.process_data_events(time_limit=1)

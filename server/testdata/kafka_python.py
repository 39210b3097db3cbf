"""Produces each line of its input to a topic, and prints what its group reads there."""

import sys
import threading

from kafka import KafkaConsumer, KafkaProducer
from kafka.errors import KafkaError

seeds, topic = sys.argv[1].split(","), sys.argv[2]
producer = KafkaProducer(bootstrap_servers=seeds)
consumer = KafkaConsumer(topic, bootstrap_servers=seeds, group_id=topic, auto_offset_reset="earliest")


def produce():
    for line in sys.stdin:
        for _ in range(100):  # by default it leaves retries to the program
            try:
                producer.send(topic, line.strip().encode()).get()
                break
            except KafkaError:
                pass


threading.Thread(target=produce, daemon=True).start()
for record in consumer:
    print(record.value.decode(), flush=True)

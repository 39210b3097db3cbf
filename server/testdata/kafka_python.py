"""Produces each line of its input to a topic, and prints what its group reads there. What precedes a colon is its key."""

import sys
import threading
import time

from kafka import KafkaConsumer, KafkaProducer
from kafka.errors import KafkaError

seeds, topic = sys.argv[1].split(","), sys.argv[2]
producer = KafkaProducer(bootstrap_servers=seeds)
consumer = KafkaConsumer(topic, bootstrap_servers=seeds, group_id=topic, auto_offset_reset="earliest")


def produce():
    for line in sys.stdin:
        key = line.partition(":")[0].encode() if ":" in line else None
        for _ in range(300):  # by default it leaves retries to the program
            try:
                producer.send(topic, line.strip().encode(), key).get()
                break
            except KafkaError:
                time.sleep(0.1)


threading.Thread(target=produce, daemon=True).start()
for record in consumer:
    print(record.value.decode(), flush=True)

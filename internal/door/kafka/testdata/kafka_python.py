"""Uses kafka-python as an application and its operator do. It takes the Kafka door's address."""

import sys

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.admin import ConfigResource, ConfigResourceType, NewTopic

seed = sys.argv[1]
producer = KafkaProducer(bootstrap_servers=seed)
producer.send("fresh", b"first use").get(20)

admin = KafkaAdminClient(bootstrap_servers=seed)
configs = {"segment.ms": "600000", "max.message.bytes": "2097152", "compression.type": "zstd"}
admin.create_topics([NewTopic("tuned", 1, 1, topic_configs=configs)])
producer.send("tuned", b"words " * 1000).get(20)
producer.close()
print(sorted(admin.list_topics()))
print(len(admin.describe_topics(["fresh"])[0]["partitions"]), len(admin.describe_cluster()["brokers"]))
entries = admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, "tuned")])[0].resources[0][4]
print({entry[0]: entry[1] for entry in entries}["segment.ms"])

consumer = KafkaConsumer("fresh", "tuned", bootstrap_servers=seed, group_id="billing", auto_offset_reset="earliest")
print(sorted(len(next(consumer).value) for _ in range(2)))
consumer.commit()
print(admin.describe_consumer_groups(["billing"])[0].state)
consumer.close()
print(sum(offset.offset for offset in admin.list_consumer_group_offsets("billing").values()))

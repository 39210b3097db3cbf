"""Sends a value through each of confluent-kafka's serializers. It takes the Kafka door's address and the registry's URL."""

import importlib.util
import json
import sys

from confluent_kafka import Consumer, Producer
from confluent_kafka.admin import AdminClient, NewTopic
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import api_pb2

seed, url = sys.argv[1:]
registry, readers_registry = SchemaRegistryClient({"url": url}), SchemaRegistryClient({"url": url})
json_schema = json.dumps({"title": "Order", "type": "object", "properties": {"id": {"type": "integer"}}})
avro_schema = json.dumps({"type": "record", "name": "Order", "fields": [{"name": "id", "type": "long"}]})


def avro_pair():
    if importlib.util.find_spec("fastavro"):
        from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer

        return AvroSerializer(registry, avro_schema), AvroDeserializer(readers_registry)
    # Debian has only what the older serializer needs.
    from confluent_kafka import avro
    from confluent_kafka.avro.serializer.message_serializer import MessageSerializer

    writer, reader = (MessageSerializer(avro.CachedSchemaRegistryClient({"url": url})) for _ in range(2))
    return (
        lambda value, context: writer.encode_record_with_schema(context.topic, avro.loads(avro_schema), value),
        lambda data, _: reader.decode_message(data),
    )


cases = {
    "in-json": (JSONSerializer(json_schema, registry), JSONDeserializer(json_schema), {"id": 7}),
    "in-avro": (*avro_pair(), {"id": 7}),
    "in-protobuf": (
        ProtobufSerializer(api_pb2.Api, registry),
        ProtobufDeserializer(api_pb2.Api),
        api_pb2.Api(name="orders", methods=[api_pb2.Method(name="get")]),
    ),
}

admin = AdminClient({"bootstrap.servers": seed})
admin.create_topics([NewTopic("in-avro", 1, 1, config={"segment.bytes": "52428800"})])["in-avro"].result(20)
producer, refusals = Producer({"bootstrap.servers": seed}), []
for topic, (serialize, _, value) in cases.items():
    data = serialize(value, SerializationContext(topic, MessageField.VALUE))
    for sent in (data, data[:-1]):
        producer.produce(topic, sent, on_delivery=lambda error, _: refusals.append(error and error.name()))
        producer.flush(20)
print(refusals)

consumer = Consumer({"bootstrap.servers": seed, "group.id": "billing", "auto.offset.reset": "earliest"})
consumer.subscribe(list(cases))
for _ in cases:
    record = consumer.poll(20)
    _, deserialize, value = cases[record.topic()]
    print(deserialize(record.value(), SerializationContext(record.topic(), MessageField.VALUE)) == value)
consumer.close()

latest = registry.get_latest_version("in-json-value")
print(readers_registry.lookup_schema("in-json-value", latest.schema).schema_id == latest.schema_id)
print(registry.delete_subject("in-json-value"))
try:
    readers_registry.get_versions("in-json-value")
except SchemaRegistryError as error:
    print(error.error_code)

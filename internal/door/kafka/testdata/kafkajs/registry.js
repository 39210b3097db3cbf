// Sends a value of each type of schema to a new topic, and prints what comes back.
// It takes the Kafka door's address and the registry's URL.
const { Kafka, logLevel } = require("kafkajs");
const { SchemaRegistry, SchemaType } = require("@kafkajs/confluent-schema-registry");

const money = { type: "record", name: "Money", namespace: "shop", fields: [{ name: "cents", type: "long" }] };
const order = { type: "record", name: "Order", namespace: "shop", fields: [{ name: "total", type: "shop.Money" }] };
const schemas = {
  "in-avro": { type: SchemaType.AVRO, schema: JSON.stringify(order), references: [{ name: "shop.Money", subject: "shop.Money", version: 1 }] },
  "in-json": { type: SchemaType.JSON, schema: JSON.stringify({ type: "object", required: ["total"] }) },
  "in-protobuf": { type: SchemaType.PROTOBUF, schema: 'syntax = "proto3"; message Order { Money total = 1; message Money { int32 cents = 1; } }' },
};

async function main() {
  const kafka = new Kafka({ brokers: [process.argv[2]], logLevel: logLevel.NOTHING });
  const [writers, readers] = [1, 2].map(() => new SchemaRegistry({ host: process.argv[3] }));
  const producer = kafka.producer();
  await producer.connect();
  await writers.register({ type: SchemaType.AVRO, schema: JSON.stringify(money) });
  for (const [topic, schema] of Object.entries(schemas)) {
    const { id } = await writers.register(schema, { subject: `${topic}-value` });
    await producer.send({ topic, messages: [{ value: await writers.encode(id, { total: { cents: 7 } }) }] });
  }

  const consumer = kafka.consumer({ groupId: "billing" });
  await consumer.connect();
  await consumer.subscribe({ topics: Object.keys(schemas), fromBeginning: true });
  let left = Object.keys(schemas).length;
  await consumer.run({
    eachMessage: async ({ message }) => {
      console.log(JSON.stringify(await readers.decode(message.value)));
      left--;
      if (left === 0) process.exit(0);
    },
  });
}

main();

// Prints the first value that the group "billing" reads from "orders".
const { Kafka, logLevel } = require("kafkajs");

async function main() {
  const consumer = new Kafka({ brokers: [process.argv[2]], logLevel: logLevel.NOTHING }).consumer({ groupId: "billing" });
  consumer.on(consumer.events.CRASH, ({ payload }) => {
    console.log(`crashed: ${payload.error.message}`);
    process.exit(1);
  });
  await consumer.connect();
  await consumer.subscribe({ topics: ["orders"], fromBeginning: true });
  await consumer.run({
    eachMessage: async ({ message }) => {
      console.log(message.value.toString());
      process.exit(0);
    },
  });
}

main();

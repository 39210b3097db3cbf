// Charges the orders in the queue billing. See docs/guide/worker.md.
import amqp from "amqplib";
import { charge } from "./bank.js";

const stopping = new Promise((stop) => process.once("SIGINT", stop).once("SIGTERM", stop));
const connection = await amqp.connect("amqp://127.0.0.1:5672");
const channel = await connection.createChannel();
await channel.prefetch(1);

let running;
const { consumerTag } = await channel.consume("billing", (message) => {
  running = charge(message.content.toString()).then(
    () => channel.ack(message),
    (error) => { console.log(error.message); channel.nack(message); },
  );
});

await stopping;
await channel.cancel(consumerTag);
await running;
await channel.close();
await connection.close();

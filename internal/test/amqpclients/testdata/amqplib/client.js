// Uses amqplib as applications do. It takes the AMQP door's URL.
const assert = require("node:assert/strict");
const { EventEmitter, on, once } = require("node:events");
const { test } = require("node:test");
const amqp = require("amqplib");

async function openChannel(t) {
  const connection = await amqp.connect(process.argv[2]);
  t.after(() => connection.close());
  return connection.createConfirmChannel();
}

// Starts a consumer, and returns a function that waits for its next message.
async function consume(channel, queue, options) {
  const emitter = new EventEmitter();
  const messages = on(emitter, "message");
  await channel.consume(queue, (message) => emitter.emit("message", message), options);
  return async () => (await messages.next()).value[0];
}

test("confirmed messages arrive in order, within the prefetch", async (t) => {
  const channel = await openChannel(t);
  await channel.assertQueue("jobs");
  for (let n = 0; n < 500; n++) {
    channel.sendToQueue("jobs", Buffer.from(`${n}`), { persistent: true });
  }
  await channel.waitForConfirms();
  await channel.prefetch(10);
  const next = await consume(channel, "jobs");
  for (let n = 0; n < 500; n++) {
    const message = await next();
    assert.equal(message.content.toString(), `${n}`);
    if (n === 9) {
      assert.deepEqual(await channel.checkQueue("jobs"), { queue: "jobs", messageCount: 490, consumerCount: 1 });
    }
    if (n % 10 === 9) {
      channel.ack(message, true);
    }
  }
});

test("a topic exchange feeds a headers exchange", async (t) => {
  const channel = await openChannel(t);
  const { queue } = await channel.assertQueue("", { exclusive: true });
  await channel.assertExchange("logs", "topic");
  await channel.assertExchange("sorted", "headers");
  await channel.bindExchange("sorted", "logs", "#.error");
  await channel.bindQueue(queue, "sorted", "", { "x-match": "any", level: 3, urgent: true });
  const headers = { level: 3, load: 0.5, hosts: ["a", { b: null }], raw: Buffer.from([255]) };
  channel.publish("logs", "disk.info", Buffer.from("another key"), { headers });
  channel.publish("logs", "disk.error", Buffer.from("another level"), { headers: { level: 2 } });
  channel.publish("logs", "error", Buffer.from("wanted"), { headers });
  await channel.waitForConfirms();
  const { content, fields, properties } = await channel.get(queue);
  assert.deepEqual([content.toString(), fields.exchange, fields.messageCount, properties.headers], ["wanted", "logs", 0, headers]);
});

test("an answer comes by direct reply-to", async (t) => {
  const [client, server] = [await openChannel(t), await openChannel(t)];
  await server.assertQueue("shout");
  const nextRequest = await consume(server, "shout");
  const nextAnswer = await consume(client, "amq.rabbitmq.reply-to", { noAck: true });
  client.sendToQueue("shout", Buffer.from("hello"), { replyTo: "amq.rabbitmq.reply-to", correlationId: "7" });
  const { content, properties } = await nextRequest();
  server.sendToQueue(properties.replyTo, Buffer.from(content.toString().toUpperCase()), { correlationId: properties.correlationId });
  const answer = await nextAnswer();
  assert.deepEqual([answer.content.toString(), answer.properties.correlationId], ["HELLO", "7"]);
});

test("deleting a queue cancels its consumer", async (t) => {
  const channel = await openChannel(t);
  await channel.assertQueue("doomed");
  const next = await consume(channel, "doomed");
  await channel.deleteQueue("doomed");
  assert.equal(await next(), null);
});

test("a declaration that contradicts the queue is refused", async (t) => {
  const channel = await openChannel(t);
  await channel.assertQueue("brief", { messageTtl: 1000 });
  const [[error]] = await Promise.all([once(channel, "error"), assert.rejects(channel.assertQueue("brief", { messageTtl: 2000 }))]);
  assert.equal(error.code, 406);
});

"""Uses pika as applications do. It takes the AMQP door's URL."""

import datetime
import decimal
import sys
import unittest

import pika
from pika.exceptions import ChannelClosedByBroker, NackError, UnroutableError

URL = sys.argv.pop()
PATIENCE = 60


class Pika(unittest.TestCase):
    def setUp(self):
        self.connection = self.connect()
        self.channel = self.connection.channel()

    def connect(self):
        connection = pika.BlockingConnection(pika.URLParameters(URL))
        self.addCleanup(connection.close)
        return connection

    def declare(self, arguments=None):
        return self.channel.queue_declare("", arguments=arguments).method.queue

    def drain(self, queue):
        bodies = []
        while (body := self.channel.basic_get(queue, auto_ack=True)[2]) is not None:
            bodies.append(body)
        return bodies

    def test_properties_and_a_large_body_arrive_as_they_were_sent(self):
        headers = {
            "text": "żółć",
            "bytes": b"\xff\x00",
            "long": 2**40,
            "price": decimal.Decimal("9.99"),
            "time": datetime.datetime(2020, 2, 29, 12, 0),
            "nested": {"list": [1, "two", True, None], "": {}},
        }
        sent = pika.BasicProperties(
            content_type="image/png",
            headers=headers,
            delivery_mode=2,
            priority=200,
            correlation_id="",
            reply_to="no such queue",
            expiration="600000",
            timestamp=1,
            user_id="guest",
        )
        queue, body = self.declare(), bytes(range(256)) * 4000
        self.channel.basic_publish("", queue, body, sent)
        _, properties, got = next(self.channel.consume(queue, inactivity_timeout=PATIENCE))
        self.assertEqual(vars(properties), vars(sent))
        self.assertTrue(got == body, "the body has changed")

    def test_confirms_tell_of_what_was_not_stored(self):
        queue = self.declare({"x-max-length": 1, "x-overflow": "reject-publish"})
        self.channel.confirm_delivery()
        self.channel.basic_publish("", queue, b"fits")
        with self.assertRaises(NackError):
            self.channel.basic_publish("", queue, b"too many")
        with self.assertRaises(UnroutableError):
            self.channel.basic_publish("", "nowhere", b"lost", mandatory=True)
        self.assertEqual(self.drain(queue), [b"fits"])

    def test_what_a_closed_channel_held_comes_again(self):
        queue = self.declare()
        for body in b"1", b"2":
            self.channel.basic_publish("", queue, body)
        worker = self.connect().channel()
        worker.basic_qos(prefetch_count=1)
        next(worker.consume(queue, inactivity_timeout=PATIENCE))
        worker.close()
        deliveries = self.channel.consume(queue, inactivity_timeout=PATIENCE)
        got = [(method.redelivered, body) for method, _, body in (next(deliveries), next(deliveries))]
        self.assertEqual(got, [(True, b"1"), (False, b"2")])

    def test_a_rejected_message_returns_by_way_of_a_waiting_queue(self):
        self.channel.queue_declare("work", arguments={"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "wait"})
        self.channel.queue_declare("wait", arguments={"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "work", "x-message-ttl": 20})
        self.channel.basic_publish("", "work", b"job")
        deliveries = self.channel.consume("work", inactivity_timeout=PATIENCE)
        for _ in range(2):
            self.channel.basic_reject(next(deliveries)[0].delivery_tag, requeue=False)
        deaths = [(death["queue"], death["reason"], death["count"]) for death in next(deliveries)[1].headers["x-death"]]
        self.assertEqual(deaths, [("wait", "expired", 2), ("work", "rejected", 2)])

    def test_only_a_committed_transaction_publishes(self):
        queue = self.declare()
        self.channel.tx_select()
        self.channel.basic_publish("", queue, b"dropped")
        self.channel.tx_rollback()
        self.channel.basic_publish("", queue, b"kept")
        self.channel.tx_commit()
        self.assertEqual(self.drain(queue), [b"kept"])

    def test_a_mistake_closes_only_its_channel(self):
        queue = self.declare()
        with self.assertRaises(ChannelClosedByBroker) as closed:
            self.connection.channel().queue_declare("missing", passive=True)
        self.assertEqual((closed.exception.reply_code, closed.exception.reply_text), (404, "NOT_FOUND - no queue 'missing' in vhost '/'"))
        self.assertEqual(self.drain(queue), [])


unittest.main()

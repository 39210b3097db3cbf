import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.SECONDS;

import com.rabbitmq.client.AMQP.BasicProperties;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.Delivery;
import com.rabbitmq.client.GetResponse;
import com.rabbitmq.client.Recoverable;
import com.rabbitmq.client.RecoveryListener;
import com.rabbitmq.client.Return;
import java.io.IOException;
import java.math.BigDecimal;
import java.net.Socket;
import java.util.Date;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;

/** Uses RabbitMQ's Java client as applications do. It takes the AMQP door's URL. */
final class JavaClient {
  private static final int PATIENCE = 60;

  public static void main(String[] arguments) throws Exception {
    ConnectionFactory factory = new ConnectionFactory();
    factory.setUri(arguments[0]);
    try (Connection connection = factory.newConnection()) {
      headersKeepTheirTypes(connection.createChannel());
      higherPrioritiesComeFirst(connection.createChannel());
      anUnroutedMessageIsReturned(connection.createChannel());
    }
    aBrokenConnectionRecovers(factory);
  }

  private static void headersKeepTheirTypes(Channel channel) throws Exception {
    Map<String, Object> headers = Map.of(
        "byte", (byte) -1, "short", (short) -2, "int", -3, "long", -4L, "float", 0.5f, "double", 0.25,
        "decimal", new BigDecimal("9.99"), "date", new Date(1000), "list", List.of(true, Map.of("n", 1)));
    String queue = channel.queueDeclare().getQueue();
    channel.confirmSelect();
    channel.basicPublish("", queue, new BasicProperties.Builder().headers(headers).build(), new byte[0]);
    channel.waitForConfirmsOrDie(SECONDS.toMillis(PATIENCE));
    expect(channel.basicGet(queue, true).getProps().getHeaders(), headers);
  }

  private static void higherPrioritiesComeFirst(Channel channel) throws Exception {
    channel.queueDeclare("ranked", true, false, false, Map.of("x-max-priority", 10));
    channel.confirmSelect();
    for (int priority : List.of(1, 10, 5)) {
      channel.basicPublish("", "ranked", new BasicProperties.Builder().priority(priority).build(), new byte[0]);
    }
    channel.waitForConfirmsOrDie(SECONDS.toMillis(PATIENCE));
    for (int priority : List.of(10, 5, 1)) {
      GetResponse response = channel.basicGet("ranked", false);
      expect(response.getProps().getPriority(), priority);
      channel.basicAck(response.getEnvelope().getDeliveryTag(), false);
    }
  }

  private static void anUnroutedMessageIsReturned(Channel channel) throws Exception {
    CompletableFuture<Return> returned = new CompletableFuture<>();
    channel.addReturnListener(returned::complete);
    channel.basicPublish("amq.direct", "nobody", true, null, new byte[0]);
    expect(returned.get(PATIENCE, SECONDS).getReplyText(), "NO_ROUTE");
  }

  /** The client connects again by itself, and makes its queues, bindings and consumers anew. */
  private static void aBrokenConnectionRecovers(ConnectionFactory factory) throws Exception {
    CompletableFuture<Socket> firstSocket = new CompletableFuture<>();
    factory.setSocketConfigurator(firstSocket::complete);
    factory.setNetworkRecoveryInterval(100);
    try (Connection connection = factory.newConnection()) {
      Channel channel = connection.createChannel();
      channel.exchangeDeclare("news", "fanout");
      String temporary = channel.queueDeclare().getQueue();
      channel.queueBind(temporary, "news", "");
      BlockingQueue<Delivery> news = consume(channel, temporary);
      channel.queueDeclare("jobs", true, false, false, null);
      BlockingQueue<Delivery> jobs = consume(channel, "jobs");
      channel.basicPublish("", "jobs", null, "job".getBytes(UTF_8));
      expect(next(jobs), "job");

      CompletableFuture<Recoverable> recovered = recoveryOf((Recoverable) connection);
      firstSocket.get().close();
      recovered.get(PATIENCE, SECONDS);
      expect(next(jobs), "job, redelivered");
      channel.basicPublish("news", "", null, "back".getBytes(UTF_8));
      expect(next(news), "back");
    }
  }

  private static CompletableFuture<Recoverable> recoveryOf(Recoverable connection) {
    CompletableFuture<Recoverable> recovered = new CompletableFuture<>();
    connection.addRecoveryListener(new RecoveryListener() {
      @Override
      public void handleRecoveryStarted(Recoverable recoverable) {}

      @Override
      public void handleRecovery(Recoverable recoverable) {
        recovered.complete(recoverable);
      }
    });
    return recovered;
  }

  private static BlockingQueue<Delivery> consume(Channel channel, String queue) throws IOException {
    BlockingQueue<Delivery> deliveries = new LinkedBlockingQueue<>();
    channel.basicConsume(queue, (tag, delivery) -> deliveries.add(delivery), tag -> {});
    return deliveries;
  }

  private static String next(BlockingQueue<Delivery> deliveries) throws InterruptedException {
    Delivery delivery = deliveries.poll(PATIENCE, SECONDS);
    if (delivery == null) {
      return "nothing";
    }
    return new String(delivery.getBody(), UTF_8) + (delivery.getEnvelope().isRedeliver() ? ", redelivered" : "");
  }

  private static void expect(Object got, Object want) {
    if (!want.equals(got)) {
      throw new AssertionError("got " + got + ", want " + want);
    }
  }
}

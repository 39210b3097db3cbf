package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	paho5 "github.com/eclipse/paho.golang/paho"
	paho3 "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"
	amqp091 "github.com/rabbitmq/amqp091-go"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/shard/datadir"
)

func giveShards(t *testing.T, s *Server, namespaces ...string) {
	t.Helper()
	for _, name := range namespaces {
		succeed(t, s.Broker().CreateNamespace(t.Context(), name, api.Placement{Shards: 1}))
	}
}

// startShardedTenants has the user "red", whose role implies its namespace, and "both", who must name one.
func startShardedTenants(t *testing.T) tenants {
	s := startTenants(t, map[string]api.RoleConfig{"red": tenantRole("$user"), "both": tenantRole("red", "blue", "late")})
	giveShards(t, s.server, "red", "blue")
	return s
}

// expectConnections waits until those of a door are listed once each.
func expectConnections(t *testing.T, s *Server, door string, want ...string) {
	t.Helper()
	eventually(t, fmt.Sprint("the connections are ", want), func() bool {
		all, err := s.Broker().Accounts().Connections(t.Context(), api.Page{})
		var got []string
		for _, c := range all {
			if c.Door == door && strings.HasPrefix(c.Remote, "127.0.0.1:") {
				got = append(got, fmt.Sprint(c.User, " ", c.Client, " ", c.TLS))
			}
		}
		slices.Sort(got)
		return err == nil && slices.Equal(got, want)
	})
}

func TestMQTTClientsAreHandedToTheirShards(t *testing.T) {
	s := startShardedTenants(t)
	overWebSocket := s.mqtt("both/blue", "device").SetCleanSession(false)
	overWebSocket.Servers = nil
	red, inRed := connectPaho3(t, s.mqtt("red", "device").SetCleanSession(false))
	blue, inBlue := connectPaho3(t, overWebSocket.AddBroker("ws://"+s.server.HTTPAddr()+"/mqtt"))
	await(t, red.Publish("state", 1, true, "red"))
	await(t, blue.Publish("state", 2, true, "blue"))
	await(t, red.Subscribe("#", 1, nil))
	await(t, blue.Subscribe("#", 1, nil))
	expectArrivals(t, inRed, "state red 1 true")
	expectArrivals(t, inBlue, "state blue 1 true")
	expectConnections(t, s.server, "mqtt", "both device false", "red device false")

	connectPaho3(t, s.mqtt("both/blue", "dying").SetWill("jobs", "gone", 1, false))
	connectPaho3(t, s.mqtt("both/blue", "dying"))
	expectArrivals(t, inBlue, "jobs gone 1 false")
	s.http("red", "POST /ns/red/publish/jobs", "next", 200)
	expectArrivals(t, inRed, "jobs next 1 false")
	s.refuses("another's namespace", connectRefusal(s.mqtt("red/blue", "x").SetProtocolVersion(4)), "not Authorized")

	succeed(t, s.server.Broker().Accounts().DeleteUser(t.Context(), "both"))
	expectConnections(t, s.server, "mqtt", "red device false")
}

func TestAnAssignedClientIDOutlastsTheHandover(t *testing.T) {
	s := startTenants(t, map[string]api.RoleConfig{"red": {Namespaces: []string{"red"}, Publish: api.Rule{Except: []string{"devices/$client"}}}})
	giveShards(t, s.server, "red")
	socket, err := net.Dial("tcp", s.server.MQTTAddr())
	succeed(t, err)
	defer socket.Close()
	c := paho5.NewClient(paho5.ClientConfig{Conn: socket})
	ack, err := c.Connect(t.Context(), &paho5.Connect{CleanStart: true, Username: "red", UsernameFlag: true, Password: []byte(s.token("red")), PasswordFlag: true})
	succeed(t, err)
	publishPaho5(t, c, "devices/"+ack.Properties.AssignedClientID, "mine", 1)
}

func TestWhatFollowsAConnectAtOnceIsHandedOverToo(t *testing.T) {
	s := startMQTT(t)
	giveShards(t, s, "default")
	fill(t, s.Broker())
	const connect, publish = "\x10\x0d\x00\x04MQTT\x04\x02\x00\x00\x00\x01a", "\x32\x06\x00\x01t\x00\x07x"
	socket, err := net.Dial("tcp", s.MQTTAddr())
	succeed(t, err)
	defer socket.Close()
	_, err = io.WriteString(socket, connect+publish+"\xe0\x00")
	succeed(t, err)
	if got, err := io.ReadAll(socket); string(got) != "\x20\x02\x00\x00\x40\x02\x00\x07" {
		t.Errorf("got %q, %v, want a CONNACK and a PUBACK", got, err)
	}
	expectBacklog(t, s.Broker(), "x")
}

func TestAMQPClientsAreHandedToTheirShards(t *testing.T) {
	s := startShardedTenants(t)
	large := strings.Repeat("x", 10_000)
	for _, vhost := range []string{"red", "/blue"} {
		conn, err := amqp091.DialConfig("amqp://both:"+s.token("both")+"@"+s.server.AMQPAddr(),
			amqp091.Config{Vhost: vhost, FrameSize: 4096, Properties: amqp091.Table{"connection_name": vhost}})
		succeed(t, err)
		defer conn.Close()
		ch, err := conn.Channel()
		succeed(t, err)
		succeed(t, ch.Confirm(false))
		_, err = ch.QueueDeclare("q", true, false, false, false, nil)
		succeed(t, err)
		publishAMQP(t, ch, "", "q", large)
		publishAMQP(t, ch, "", "q", vhost)
		expectByAMQP(t, ch, "q", " q "+large+" false")
		expectBacklog(t, s.in(strings.TrimPrefix(vhost, "/")), vhost)
	}
	expectConnections(t, s.server, "amqp", "both /blue false", "both red false")
	_, err := s.amqp("red", "blue")
	s.refuses("another's namespace", err, "NOT_ALLOWED")
}

// passByKafka produces a value, and waits for a member of a group to get it.
func passByKafka(t *testing.T, s *Server, value string, options ...kgo.Opt) {
	t.Helper()
	c, ctx := connectFranz(t, s, append(options, kgo.ConsumeTopics("t"), kgo.ConsumerGroup(value))...)
	defer c.Close()
	succeed(t, c.ProduceSync(ctx, &kgo.Record{Topic: "t", Value: []byte(value)}).FirstErr())
	awaitRecord(ctx, t, c, value)
}

func awaitRecord(ctx context.Context, t *testing.T, c *kgo.Client, value string) {
	t.Helper()
	for !slices.ContainsFunc(c.PollFetches(ctx).Records(), func(r *kgo.Record) bool { return string(r.Value) == value }) {
		succeed(t, ctx.Err())
	}
}

func readyForKafka(t *testing.T, b api.Broker) {
	t.Helper()
	fill(t, b)
	_, err := b.CreateTopic(t.Context(), "t", api.TopicConfig{Partitions: 1})
	succeed(t, err)
}

func TestKafkaClientsAreHandedToTheirShards(t *testing.T) {
	s := startShardedTenants(t)
	readyForKafka(t, s.in("red"))
	readyForKafka(t, s.in("blue"))
	succeed(t, s.server.Broker().Accounts().CreateUsers(t.Context(), api.UserConfig{Name: "ana", Role: "both", Password: "a long password"}))
	for i, mechanism := range []sasl.Mechanism{
		plain.Auth{User: "red", Pass: s.token("red")}.AsMechanism(),
		scram.Auth{User: "ana/blue", Pass: "a long password"}.AsSha256Mechanism(),
		oauth.Auth{Token: s.token("both"), Extensions: map[string]string{"namespace": "blue"}}.AsMechanism(),
	} {
		passByKafka(t, s.server, fmt.Sprint("v", i), kgo.SASL(mechanism))
	}
	expectBacklog(t, s.in("red"), "v0")
	expectBacklog(t, s.in("blue"), "v1", "v2")
	expectConnections(t, s.server, "kafka")

	c, ctx := connectFranz(t, s.server, kgo.SASL(plain.Auth{User: "red/blue", Pass: s.token("red")}.AsMechanism()))
	s.refuses("another's namespace", c.Ping(ctx), "SASL_AUTHENTICATION_FAILED")
}

func TestALoginByCertificateIsHandedOver(t *testing.T) {
	authority := issue(t, "authority", nil)
	config := tlsConfig(t, authority)
	config.AMQP = "0"
	s := start(t.Context(), t, config)
	giveShards(t, s, "default")
	readyForKafka(t, s.Broker())
	ana := func() *tls.Config { return trusting(authority, issue(t, "ana", authority)) }

	for _, url := range []string{"ssl://" + s.MQTTAddr(), "wss://" + s.HTTPAddr() + "/mqtt"} {
		device, _ := connectPaho3(t, paho3.NewClientOptions().AddBroker(url).SetClientID(url[:3]).SetTLSConfig(ana()))
		await(t, device.Publish("t", 1, false, url[:3]))
	}
	expectConnections(t, s, "mqtt", "ana ssl true", "ana wss true")
	passByKafka(t, s, "kafka", kgo.DialTLSConfig(ana()))
	expectBacklog(t, s.Broker(), "ssl", "wss", "kafka")
	conn, err := amqp091.DialTLS_ExternalAuth("amqps://"+s.AMQPAddr(), ana())
	succeed(t, err)
	defer conn.Close()
	expectConnections(t, s, "amqp", "ana  true")
}

func TestClientsFollowANamespaceThatIsCreatedOrDeletedUnderThem(t *testing.T) {
	s := startShardedTenants(t)
	kafka, ctx := connectFranz(t, s.server, kgo.SASL(plain.Auth{User: "both/late", Pass: s.token("both")}.AsMechanism()))
	succeed(t, kafka.Ping(ctx))
	for _, change := range []func(){
		func() { giveShards(t, s.server, "late") },
		func() { succeed(t, s.server.Broker().DeleteNamespace(ctx, "late")) },
		func() { giveShards(t, s.server, "late") },
	} {
		bystander, _ := connectPaho3(t, s.mqtt("red", "bystander"))
		idle, _ := connectPaho3(t, s.mqtt("both/late", "idle"))
		listening, _ := connectPaho3(t, s.mqtt("both/late", "listening"))
		await(t, listening.Subscribe("#", 0, nil))
		ch, err := s.amqp("both", "late")
		succeed(t, err)
		change()
		eventually(t, "they are disconnected", func() bool { return !idle.IsConnectionOpen() && !listening.IsConnectionOpen() && ch.IsClosed() })
		await(t, bystander.Publish("t", 1, false, "still here"))
		if info, _ := s.server.Broker().NamespaceInfo(ctx, "late"); info.Shards == 1 {
			readyForKafka(t, s.in("late"))
			kafka.PurgeTopicsFromClient("t")
			succeed(t, kafka.ProduceSync(ctx, &kgo.Record{Topic: "t", Value: []byte("followed")}).FirstErr())
			expectBacklog(t, s.in("late"), "followed")
		}
	}
}

func TestAShardThatCannotBeReachedIsRefusedInEachProtocolsWay(t *testing.T) {
	config := Config{Data: t.TempDir(), HTTP: "0", RESP: Off, MQTT: "0", Kafka: "0", AMQP: "0"}
	s := start(t.Context(), t, config)
	giveShards(t, s, "default")
	succeed(t, s.Close())
	succeed(t, os.RemoveAll(filepath.Join(config.Data, datadir.ShardDir(1))))
	s = start(t.Context(), t, config)

	expectError(t, connectRefusal(deviceWith(s, "", "")), packets.ErrorRefusedServerUnavailable, "")
	_, err := amqp091.Dial("amqp://" + s.AMQPAddr())
	tenants{T: t}.refuses("AMQP", err, "CONNECTION_FORCED - shard 1")
	found := askKafka[*kmsg.FindCoordinatorResponse](t, s.KafkaAddr(), &kmsg.FindCoordinatorRequest{Version: 2, CoordinatorKey: "g"})
	if found.ErrorCode != kerr.CoordinatorNotAvailable.Code || !strings.Contains(*found.ErrorMessage, "cannot be opened") {
		t.Errorf("Kafka got %+v", found)
	}
}

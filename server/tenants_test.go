package server

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	paho3 "github.com/eclipse/paho.mqtt.golang"
	amqp091 "github.com/rabbitmq/amqp091-go"
	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/client"
)

// tenants is a server with all doors, and a user of each role who has the role's name.
type tenants struct {
	*testing.T
	server *Server
	tokens map[string]string
}

// tenantRole may do all with messages and queues in those namespaces.
func tenantRole(namespaces ...string) api.RoleConfig {
	all := api.Rule{Default: api.Allow}
	return api.RoleConfig{Publish: all, Subscribe: all, Queues: []string{"*"}, Groups: []string{"*"}, Namespaces: namespaces}
}

func startTenants(t *testing.T, roles map[string]api.RoleConfig) tenants {
	s := tenants{t, start(t.Context(), t, Config{Memory: true, HTTP: "0", RESP: "0", MQTT: "0", Kafka: "0", AMQP: "0"}), map[string]string{}}
	accounts := s.server.Broker().Accounts()
	roles["admin"] = api.RoleConfig{Admin: true}
	succeed(t, accounts.CreateUsers(t.Context(), api.UserConfig{Name: "admin", Role: "admin"}))
	for name, role := range roles {
		succeed(t, accounts.SetRole(t.Context(), name, role))
		succeed(t, accounts.SetUsers(t.Context(), api.UserConfig{Name: name, Role: name}))
		token, err := accounts.CreateToken(t.Context(), name, "")
		succeed(t, err)
		s.tokens[name] = token.Secret
	}
	return s
}

func (s tenants) token(login string) string {
	user, _, _ := strings.Cut(login, "/")
	return s.tokens[user]
}

func (s tenants) in(namespace string) api.Broker { return s.server.Broker().Namespace(namespace) }

func (s tenants) queue(namespace, name string, filters ...string) api.Queue {
	q, err := s.in(namespace).CreateQueue(s.Context(), name, api.QueueConfig{Filters: filters})
	succeed(s.T, err)
	return q
}

func (s tenants) mqtt(login, id string) *paho3.ClientOptions {
	return paho3.NewClientOptions().AddBroker("tcp://" + s.server.MQTTAddr()).SetUsername(login).SetPassword(s.token(login)).SetClientID(id)
}

func (s tenants) redis(login string) *redis.Client {
	r := redis.NewClient(&redis.Options{Addr: s.server.RESPAddr(), Username: login, Password: s.token(login), MaxRetries: -1, ReadTimeout: 20 * time.Second})
	s.Cleanup(func() { r.Close() })
	return r
}

func (s tenants) amqp(user, vhost string) (*amqp091.Channel, error) {
	conn, err := amqp091.Dial(fmt.Sprintf("amqp://%s:%s@%s/%s", user, s.token(user), s.server.AMQPAddr(), vhost))
	if err != nil {
		return nil, err
	}
	s.Cleanup(func() { conn.Close() })
	return conn.Channel()
}

func (s tenants) dial(user string) api.Broker {
	b, err := client.Dial(s.Context(), s.server.RESPAddr(), client.Token(s.token(user)))
	succeed(s.T, err)
	s.Cleanup(func() { b.Close() })
	return b
}

// http checks the status of an answer and that it has some texts, and returns its headers.
func (s tenants) http(user, line, body string, status int, texts ...string) http.Header {
	s.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(s.Context(), method, "http://"+s.server.HTTPAddr()+path, strings.NewReader(body))
	succeed(s.T, err)
	request.Header.Set("Authorization", "Bearer "+s.token(user))
	response, err := http.DefaultClient.Do(request)
	succeed(s.T, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	succeed(s.T, err)
	for _, text := range append(texts, "") {
		if response.StatusCode != status || !strings.Contains(string(answer), text) {
			s.Fatalf("%s: got %d %.2000s, want %d with %q", line, response.StatusCode, answer, status, text)
		}
	}
	return response.Header
}

func (s tenants) refuses(what string, err error, text string) {
	s.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		s.Fatalf("%s: got %v, want a refusal with %q", what, err, text)
	}
}

func outcome(token paho3.Token) error {
	token.Wait()
	return token.Error()
}

func TestMQTTClientsOfTwoNamespacesAreApart(t *testing.T) {
	s := startTenants(t, map[string]api.RoleConfig{"red": tenantRole("$user"), "both": tenantRole("red", "blue")})
	red, inRed := connectPaho3(t, s.mqtt("red", "device").SetCleanSession(false))
	blue, inBlue := connectPaho3(t, s.mqtt("both/blue", "device").SetCleanSession(false))
	await(t, red.Publish("state", 1, true, "red"))
	await(t, blue.Publish("state", 1, true, "blue"))
	for _, c := range []paho3.Client{red, blue} {
		await(t, c.Subscribe("state", 1, nil))
		await(t, c.Subscribe("$share/g/jobs", 1, nil))
	}
	expectArrivals(t, inRed, "state red 1 true")
	expectArrivals(t, inBlue, "state blue 1 true")

	connectPaho3(t, s.mqtt("both/blue", "dying").SetWill("jobs", "gone", 1, false))
	connectPaho3(t, s.mqtt("both/blue", "dying"))
	expectArrivals(t, inBlue, "jobs gone 1 false")
	s.http("red", "POST /ns/red/publish/jobs", "next", 200)
	expectArrivals(t, inRed, "jobs next 1 false")
	s.refuses("another's namespace", outcome(paho3.NewClient(s.mqtt("red/blue", "x").SetProtocolVersion(4)).Connect()), "not Authorized")
}

func TestASlashInANameOnAnOpenBrokerChoosesOnlyANamespaceThatExists(t *testing.T) {
	s := tenants{T: t, server: startMQTT(t)}
	queues := map[string]api.Queue{"ana/red": s.queue("red", "q", "a"), "hub/device": s.queue("default", "q", "a")}
	for login, q := range queues {
		c, _ := connectPaho3(t, s.mqtt(login, "id"))
		await(t, c.Publish("a", 1, false, login))
		got, err := q.Pull(t.Context(), api.PullOptions{Limit: 2})
		if err != nil || len(got) != 1 || string(got[0].Value) != login {
			t.Errorf("%s: got %v, %v", login, got, err)
		}
	}
}

func TestRedisClientsOfTwoNamespacesAreApart(t *testing.T) {
	s, ctx := startTenants(t, map[string]api.RoleConfig{"red": tenantRole("red"), "both": tenantRole("red", "blue")}), t.Context()
	red, blue := s.redis("red"), s.redis("both/blue")
	listening := red.Subscribe(ctx, "news")
	defer listening.Close()
	_, err := listening.Receive(ctx)
	succeed(t, err)
	succeed(t, blue.Do(ctx, "CONSUMER.CREATE", "c", "jobs", 1).Err())
	got := fmt.Sprint(blue.Publish(ctx, "news", "b").Val(), s.redis("both/red").Publish(ctx, "news", "r").Val(),
		blue.PubSubChannels(ctx, "*").Val(), red.PubSubChannels(ctx, "*").Val(), red.Do(ctx, "CONSUMER.LIST").Val(), blue.Do(ctx, "CONSUMER.LIST").Val())
	if got != "0 1 [] [news] [] [c]" {
		t.Errorf("got %s", got)
	}
	s.refuses("another's namespace", s.redis("red/blue").Ping(ctx).Err(), "NOPERM")
}

func TestAConsumerMayNotManageItsQueueThroughAnyDoor(t *testing.T) {
	s, ctx := startTenants(t, map[string]api.RoleConfig{"worker": {Subscribe: api.Rule{Default: api.Allow}, Consume: []string{"jobs*", "$share/*"}}}), t.Context()
	s.queue("", "jobs", "jobs")
	s.http("admin", "POST /publish/jobs", "a", 200)
	q, err := s.dial("worker").EnsureQueue(ctx, "jobs", api.QueueConfig{Filters: []string{"jobs"}})
	succeed(t, err)
	got, err := q.Pull(ctx, api.PullOptions{})
	succeed(t, err)
	succeed(t, q.Release(ctx, got[0].Receipt))
	_, err = s.dial("worker").EnsureQueue(ctx, "jobs-2", api.QueueConfig{})
	s.refuses("a new queue", err, "may only consume")

	for what, use := range map[string]func(*amqp091.Channel) error{
		"purge":  func(ch *amqp091.Channel) error { _, err := ch.QueuePurge("jobs", false); return err },
		"delete": func(ch *amqp091.Channel) error { _, err := ch.QueueDelete("jobs", false, false, false); return err },
		"bind":   func(ch *amqp091.Channel) error { return ch.QueueBind("jobs", "k", "amq.topic", false, nil) },
		"declare": func(ch *amqp091.Channel) error {
			_, err := ch.QueueDeclare("jobs-2", true, false, false, false, nil)
			return err
		},
	} {
		ch, err := s.amqp("worker", "")
		succeed(t, err)
		s.refuses(what, use(ch), "may only consume")
	}
	ch, err := s.amqp("worker", "")
	succeed(t, err)
	_, err = ch.QueueDeclare("jobs", true, false, false, false, nil)
	succeed(t, err)
	if d, _, err := ch.Get("jobs", true); err != nil || string(d.Body) != "a" {
		t.Fatalf("AMQP got %q, %v", d.Body, err)
	}

	const share = "$share/g/work"
	worker, arrivals := connectPaho3(t, s.mqtt("worker", "w"))
	granted := func() byte {
		token := worker.Subscribe(share, 1, nil)
		token.Wait()
		return token.(*paho3.SubscribeToken).Result()["work"]
	}
	if code := granted(); code != 0x80 {
		t.Fatalf("a share that does not exist got %#x", code)
	}
	s.queue("", share, "work")
	if code := granted(); code != 1 {
		t.Fatalf("the share got %#x", code)
	}
	s.http("admin", "POST /publish/work", "w", 200)
	expectArrivals(t, arrivals, "work w 1 false")
	await(t, worker.Unsubscribe(share))
	_, err = s.in("").Queue(ctx, share)
	succeed(t, err)
}

func TestAMonitorSeesFiguresAndNoMessage(t *testing.T) {
	s, ctx := startTenants(t, map[string]api.RoleConfig{"watch": {Monitor: true}}), t.Context()
	s.queue("acme", "jobs", "jobs")
	s.http("admin", "PUT /ns/acme/quotas", `{"queues": 5, "publish_rate": 100, "stored_bytes": "1MiB"}`, 200, `"publish_rate":"100/s"`, `"stored_bytes":1048576`)
	s.http("admin", "POST /ns/acme/publish/jobs", "secret", 200)
	s.http("watch", "GET /ns/acme/status", "", 200, `"name":"jobs"`, `"server":`, `"quotas":`)
	s.http("watch", "GET /metrics", "", 200, `fanlog_namespace_quota_used{ns="acme",quota="queues"} 1`, `fanlog_namespace_quota_limit{ns="acme",quota="publish_rate"} 100`)
	s.http("watch", "GET /ns/acme/queues/jobs/messages", "", 403)

	_, err := s.amqp("watch", "acme")
	s.refuses("AMQP", err, "NOT_ALLOWED")
	device, _ := connectPaho3(t, s.mqtt("watch", "w"))
	subscribed := device.Subscribe("#", 0, nil)
	subscribed.Wait()
	if code := subscribed.(*paho3.SubscribeToken).Result()["#"]; code != 0x80 {
		t.Errorf("MQTT got %#x", code)
	}
	_, err = s.in("").CreateTopic(ctx, "log", api.TopicConfig{})
	succeed(t, err)
	kafka, ctx := connectFranz(t, s.server, kgo.ConsumeTopics("log"), kgo.SASL(plain.Auth{User: "watch", Pass: s.token("watch")}.AsMechanism()))
	s.refuses("Kafka", kafka.PollFetches(ctx).Err(), "AUTHORIZATION_FAILED")
}

// throttles hears of Kafka's throttle times.
type throttles chan time.Duration

func (c throttles) OnBrokerThrottle(_ kgo.BrokerMetadata, wait time.Duration, _ bool) {
	select {
	case c <- wait:
	default:
	}
}

func TestEachDoorSlowsAPublisherAndLosesNothing(t *testing.T) {
	const count = 120
	for door, flood := range map[string]func(s tenants){
		"RESP": func(s tenants) {
			pipe := s.redis("acme").Pipeline()
			for range count {
				pipe.Publish(s.Context(), "log", "v")
			}
			_, err := pipe.Exec(s.Context())
			succeed(s.T, err)
		},
		"MQTT": func(s tenants) {
			c, _ := connectPaho3(s.T, s.mqtt("acme", "d"))
			for range count - 1 {
				c.Publish("log", 0, false, "v")
			}
			await(s.T, c.Publish("log", 1, false, "v"))
		},
		"AMQP": func(s tenants) {
			ch, err := s.amqp("acme", "acme")
			succeed(s.T, err)
			for range count - 1 {
				succeed(s.T, ch.Publish("", "q", false, false, amqp091.Publishing{}))
			}
			succeed(s.T, ch.Confirm(false))
			publishAMQP(s.T, ch, "", "q", "v")
		},
		"Kafka": func(s tenants) {
			told := make(throttles, 1)
			c, ctx := connectFranz(s.T, s.server, kgo.WithHooks(told), kgo.SASL(plain.Auth{User: "acme", Pass: s.token("acme")}.AsMechanism()))
			records := make([]*kgo.Record, count)
			for i := range records {
				records[i] = &kgo.Record{Topic: "log"}
			}
			succeed(s.T, c.ProduceSync(ctx, records...).FirstErr())
			select {
			case <-told:
			case <-ctx.Done():
				s.Fatal("no throttle time came")
			}
		},
		"HTTP": func(s tenants) {
			s.http("acme", "POST /ns/acme/publish-lines/log", strings.Repeat("v\n", count), 200)
			s.http("admin", "PUT /ns/acme/quotas", `{"publish_rate": "1/m"}`, 200)
			s.http("acme", "POST /ns/acme/publish/nowhere", "v", 200)
			if wait := s.http("acme", "POST /ns/acme/publish/log", "v", 429, "rate_limited").Get("Retry-After"); len(wait) != 2 {
				s.Errorf("Retry-After is %q, and not about a minute", wait)
			}
		},
	} {
		t.Run(door, func(t *testing.T) {
			t.Parallel()
			s := startTenants(t, map[string]api.RoleConfig{"acme": tenantRole("acme")})
			succeed(t, s.in("acme").SetQuotas(t.Context(), api.Quotas{PublishRate: "50/s"}))
			_, err := s.in("acme").CreateTopic(t.Context(), "log", api.TopicConfig{Partitions: 1})
			succeed(t, err)
			s.queue("acme", "q", "log")
			flood(s)
			status, err := s.in("acme").Status(t.Context())
			succeed(t, err)
			if status.Counts.Pending != count || (status.Quotas.Used.Throttled == 0 && door != "Kafka") {
				t.Errorf("%d are pending, with %+v", status.Counts.Pending, status.Quotas.Used)
			}
		})
	}
}

func TestAnMQTTClientThatIsHeldBackGetsPingResponses(t *testing.T) {
	s := startMQTT(t)
	succeed(t, s.Broker().SetQuotas(t.Context(), api.Quotas{PublishRate: "1/h"}))
	socket, err := net.Dial("tcp", s.MQTTAddr())
	succeed(t, err)
	defer socket.Close()
	const connect, publish = "\x10\x0d\x00\x04MQTT\x04\x02\x00\x01\x00\x01d", "\x30\x03\x00\x01a"
	_, err = io.WriteString(socket, connect+publish+publish)
	succeed(t, err)
	want := "\x20\x02\x00\x00" + strings.Repeat("\xd0\x00", 8) // which outlast the keep-alive of a second
	got := make([]byte, len(want))
	succeed(t, socket.SetReadDeadline(time.Now().Add(20*time.Second)))
	if _, err := io.ReadFull(socket, got); err != nil || string(got) != want {
		t.Fatalf("got %q, %v", got, err)
	}
}

func TestConnectionsOfAllDoorsCountAndADeviceCanAlwaysTakeOverItsOwn(t *testing.T) {
	limited := tenantRole("free")
	limited.Quotas.Connections = 1
	s, ctx := startTenants(t, map[string]api.RoleConfig{"acme": tenantRole("acme"), "one": limited}), t.Context()
	connectPaho3(t, s.mqtt("acme", "d").SetCleanSession(false))
	r := s.redis("acme")
	succeed(t, r.Ping(ctx).Err())
	s.http("admin", "PUT /ns/acme/quotas", `{"connections": 2, "queues": 1}`, 200, `"used":{"stored_bytes":0,"queues":1,"connections":2`)

	s.refuses("RESP", s.redis("acme").Ping(ctx).Err(), "QUOTA_EXCEEDED")
	s.refuses("MQTT", outcome(paho3.NewClient(s.mqtt("acme", "e").SetProtocolVersion(4)).Connect()), "Unavailable")
	_, err := s.amqp("acme", "acme")
	s.refuses("AMQP", err, "quota_exceeded")
	kafka, _ := connectFranz(t, s.server, kgo.RequestRetries(0), kgo.SASL(plain.Auth{User: "acme", Pass: s.token("acme")}.AsMechanism()))
	s.refuses("Kafka", kafka.Ping(ctx), "")
	s.http("acme", "GET /ns/acme/subscribe?filter=a", "", 429, "quota_exceeded")
	s.http("acme", "POST /ns/acme/queues/mqtt:d/pull", `{}`, 200)
	connectPaho3(t, s.mqtt("acme", "d"))
	connectPaho3(t, s.mqtt("acme", "d").SetCleanSession(false))

	succeed(t, s.redis("one").Ping(ctx).Err())
	s.refuses("a user's second", s.redis("one").Ping(ctx).Err(), `user "one"`)
}

func TestEachUserOfARoleHasItsOwnQuotas(t *testing.T) {
	own := api.Rule{Except: []string{"$user/#"}}
	role := api.RoleConfig{Publish: own, Subscribe: own, Queues: []string{"$user:*"}, Quotas: api.Quotas{Queues: 1, StoredBytes: 1500}}
	s := startTenants(t, map[string]api.RoleConfig{"ana": role, "bob": {}})
	succeed(t, s.in("").Accounts().SetUsers(t.Context(), api.UserConfig{Name: "bob", Role: "ana"}))
	for _, user := range []string{"ana", "bob"} {
		s.http(user, "PUT /queues/"+user+":1", `{}`, 201)
		s.http(user, "PUT /queues/"+user+":2", `{}`, 429, "quota_exceeded")
		s.queue("", "of-"+user, user+"/#")
		s.http(user, "POST /publish/"+user+"/a", strings.Repeat("x", 1000), 200)
		s.http(user, "POST /publish/"+user+"/a", strings.Repeat("x", 1000), 429, "quota_exceeded")
		s.http(user, "GET /status", "", 200, `"user_quotas":{"stored_bytes":1500,"queues":1,`)
	}
}

func TestAUsersRetainedMessagesAndSchedulesCountTowardsItsOwnQuota(t *testing.T) {
	role := tenantRole("default")
	role.Quotas.StoredBytes = 5000
	s, ctx := startTenants(t, map[string]api.RoleConfig{"ana": role, "bo": role}), t.Context()
	retain := func(user, topic string) error {
		_, err := s.dial(user).Publish(ctx, api.Message{Topic: topic, Value: make([]byte, 3000), Retain: true})
		return err
	}
	succeed(t, retain("ana", "a"))
	succeed(t, retain("bo", "b"))
	s.refuses("a second one", retain("ana", "c"), `user "ana" stores`)

	schedules := s.dial("ana").Schedules()
	_, err := schedules.Set(ctx, "s", api.ScheduleConfig{Cron: "@every 1s", Message: api.Message{Topic: "c", Value: make([]byte, 3000), Retain: true}})
	succeed(t, err)
	_, err = schedules.Run(ctx, "s")
	s.refuses("a run by hand", err, `user "ana" stores`)
	for info := (api.ScheduleInfo{}); !strings.Contains(info.Error, `user "ana" stores`); time.Sleep(50 * time.Millisecond) {
		info, err = schedules.Get(ctx, "s")
		if err != nil || info.Runs > 0 {
			t.Fatalf("got %+v, %v", info, err)
		}
	}
}

func TestTheTrailHasTheOffsetsThatKafkasToolsSetButNotEachCommit(t *testing.T) {
	s := startTenants(t, map[string]api.RoleConfig{"ana": tenantRole("default")})
	_, err := s.in("").CreateTopic(t.Context(), "log", api.TopicConfig{})
	succeed(t, err)
	for _, connection := range [][]int64{{5, 6, 7, 2}, {9}} {
		c, ctx := connectFranz(t, s.server, kgo.SASL(plain.Auth{User: "ana", Pass: s.token("ana")}.AsMechanism()))
		for _, next := range connection {
			offsets := kadm.Offsets{}
			offsets.AddOffset("log", 0, next, -1)
			succeed(t, kadm.NewClient(c).CommitAllOffsets(ctx, "g", offsets))
		}
	}
	page, err := s.in("").Accounts().Audit(t.Context(), api.AuditOptions{Action: "group.set_offsets", User: "ana"})
	var got string
	for _, e := range page.Events {
		got += e.Detail
	}
	if err != nil || got != `{"log":{"0":9}}{"log":{"0":2}}{"log":{"0":5}}` {
		t.Fatalf("got %s, %v", got, err)
	}
}

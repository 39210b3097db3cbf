package server

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	paho5 "github.com/eclipse/paho.golang/paho"
	paho3 "github.com/eclipse/paho.mqtt.golang"
	"github.com/redis/go-redis/v9"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/client"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

const liveWidth = 3

// wideSite is a broker or a cluster whose default namespace is wide.
type wideSite struct {
	*testing.T
	server *Server
	broker api.Broker
}

func newWideSite(t *testing.T, s *Server) wideSite {
	b, err := client.Dial(t.Context(), s.RESPAddr())
	succeed(t, err)
	t.Cleanup(func() { b.Close() })
	succeed(t, b.CreateNamespace(t.Context(), api.DefaultNamespace, api.Placement{Shards: liveWidth}))
	_, err = b.CreateTopic(t.Context(), "keyed", api.TopicConfig{KeyLevel: 2})
	succeed(t, err)
	return wideSite{t, s, b}
}

// nameIn returns a key or a client id that belongs to a slice.
func nameIn(index int, prefix string) string {
	for n := 0; ; n++ {
		if name := fmt.Sprint(prefix, n); slice.OfKey([]byte(name), liveWidth) == index {
			return name
		}
	}
}

func (w wideSite) publishIn(index int, m api.Message) (subscribers int) {
	m.Key = []byte(nameIn(index, "k"))
	result, err := w.broker.Publish(w.Context(), m)
	succeed(w.T, err)
	return result.Subscribers
}

func (w wideSite) want(what string, got, want any) {
	w.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (w wideSite) refuses(what string, err error, text string) {
	w.Helper()
	tenants{T: w.T}.refuses(what, err, text)
}

func receiveFrom[T any](t *testing.T, arrivals <-chan T) T {
	t.Helper()
	select {
	case got := <-arrivals:
		return got
	case <-time.After(30 * time.Second):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

// wideDevice is a client of MQTT 5.
type wideDevice struct {
	*paho5.Client
	socket   net.Conn
	ack      *paho5.Connack
	arrivals chan *paho5.Publish
	ends     chan *paho5.Disconnect
}

func (w wideSite) tryDevice(connect *paho5.Connect) (d wideDevice, err error) {
	d.socket, err = net.Dial("tcp", w.server.MQTTAddr())
	succeed(w.T, err)
	d.arrivals, d.ends = make(chan *paho5.Publish, 1000), make(chan *paho5.Disconnect, 1)
	d.Client = paho5.NewClient(paho5.ClientConfig{
		Conn: d.socket, OnServerDisconnect: func(end *paho5.Disconnect) { d.ends <- end },
		OnPublishReceived: []func(paho5.PublishReceived) (bool, error){func(r paho5.PublishReceived) (bool, error) {
			d.arrivals <- r.Packet
			return true, nil
		}},
	})
	d.ack, err = d.Connect(w.Context(), connect)
	if err == nil {
		w.Cleanup(func() { _ = d.Disconnect(&paho5.Disconnect{}) })
	}
	return d, err
}

func (w wideSite) device(id string) wideDevice {
	d, err := w.tryDevice(&paho5.Connect{ClientID: id, CleanStart: true})
	succeed(w.T, err)
	return d
}

// redis has one connection. Those that are made one after another are dealt to different slices.
func (w wideSite) redis() *redis.Client {
	r := redis.NewClient(&redis.Options{Addr: w.server.RESPAddr(), PoolSize: 1, MaxRetries: -1, ReadTimeout: 30 * time.Second})
	w.Cleanup(func() { r.Close() })
	return r
}

func (w wideSite) listen(channel string, confirms func(*redis.PubSub) error) *redis.PubSub {
	p := w.redis().Subscribe(w.Context())
	w.Cleanup(func() { p.Close() })
	if confirms == nil {
		confirms = func(p *redis.PubSub) error { return p.Subscribe(w.Context(), channel) }
	}
	succeed(w.T, confirms(p))
	_, err := p.ReceiveTimeout(w.Context(), 30*time.Second)
	succeed(w.T, err)
	return p
}

func (w wideSite) hear(p *redis.PubSub) *redis.Message {
	w.Helper()
	m, err := p.ReceiveTimeout(w.Context(), 30*time.Second)
	succeed(w.T, err)
	return m.(*redis.Message)
}

func (w wideSite) runAll() {
	for name, test := range map[string]func(wideSite){
		"MQTT hears each publisher once and in order": wideSite.mqttHearsAll,
		"MQTT asks and answers":                       wideSite.mqttAsksAndAnswers,
		"MQTT takes over and leaves wills":            wideSite.mqttTakesOver,
		"MQTT refuses by name":                        wideSite.mqttRefuses,
		"Redis hears and counts":                      wideSite.redisHearsAll,
		"a publisher hears its key's slice refuse":    wideSite.publishersHearRefusals,
		"CrimsonQ knows when a share holds it back":   wideSite.crimsonKnowsItsShare,
		"Redis keeps to its connection's slice":       wideSite.redisKeepsToItsSlice,
		"selectors judge in every slice":              wideSite.selectorsJudge,
		"CrimsonQ consumes every slice":               wideSite.crimsonConsumes,
	} {
		w.Run(name, func(t *testing.T) { test(wideSite{t, w.server, w.broker}) })
	}
}

func (w wideSite) mqttHearsAll() {
	const each = 9
	ear := w.device(nameIn(1, "ear"))
	subscribePaho5(w.T, ear.Client, "m/#", 2)
	subscribePaho5(w.T, ear.Client, "m/+", 2)
	old, inOld := connectPaho3(w.T, paho3.NewClientOptions().AddBroker("tcp://"+w.server.MQTTAddr()))
	await(w.T, old.Subscribe("m/2", 1, nil))
	for index := range liveWidth {
		mouth, topic := w.device(nameIn(index, "mouth")), fmt.Sprint("m/", index)
		for n := range each {
			publishPaho5(w.T, mouth.Client, topic, fmt.Sprint(n), byte(n%3))
		}
		for n := range each {
			m := receiveFrom(w.T, ear.arrivals)
			w.want("the message", []any{m.Topic, string(m.Payload), m.QoS, m.Properties.User.Get("k")}, []any{topic, n, n % 3, "v"})
		}
	}
	expectArrivals(w.T, inOld, "m/2 0 0 false", "m/2 1 1 false", "m/2 2 1 false")

	subscribePaho5(w.T, ear.Client, "keyed/#", 2)
	mouth := w.device(nameIn(0, "keyed"))
	for index := range liveWidth {
		topic := "keyed/" + nameIn(index, "k")
		_, err := mouth.Publish(w.Context(), &paho5.Publish{Topic: topic, QoS: 1, Properties: &paho5.PublishProperties{ContentType: "a/b"}})
		succeed(w.T, err)
		m := receiveFrom(w.T, ear.arrivals)
		w.want("the message of a key", []any{m.Topic, m.QoS, m.Properties.ContentType}, []any{topic, 1, "a/b"})
	}
}

func (w wideSite) mqttAsksAndAnswers() {
	_, err := w.broker.Request(w.Context(), api.Message{Topic: "ask"})
	expectError(w.T, err, api.ErrNoReply, "nobody can reply")
	worker := w.device(nameIn(2, "worker"))
	subscribePaho5(w.T, worker.Client, "ask", 1)
	answer := func() {
		m := receiveFrom(w.T, worker.arrivals)
		_, err := worker.Publish(w.Context(), &paho5.Publish{
			Topic: m.Properties.ResponseTopic, QoS: 1, Payload: []byte("yes"), Properties: &paho5.PublishProperties{CorrelationData: m.Properties.CorrelationData},
		})
		succeed(w.T, err)
	}
	for index := range liveWidth {
		replies := make(chan string, 1)
		go func() {
			reply, err := w.broker.Request(w.Context(), api.Message{Topic: "ask", Key: []byte(nameIn(index, "k"))})
			replies <- fmt.Sprint(string(reply.Value), " ", err)
		}()
		answer()
		expectArrivals(w.T, replies, "yes <nil>")
	}
	asker := w.device(nameIn(0, "asker"))
	subscribePaho5(w.T, asker.Client, "answers", 0)
	_, err = asker.Publish(w.Context(), &paho5.Publish{Topic: "ask", Properties: &paho5.PublishProperties{ResponseTopic: "answers", CorrelationData: []byte{0xff, 0}}})
	succeed(w.T, err)
	answer()
	w.want("the correlation data", receiveFrom(w.T, asker.arrivals).Properties.CorrelationData, []byte{0xff, 0})
}

func (w wideSite) mqttTakesOver() {
	ear := w.device(nameIn(0, "heir"))
	subscribePaho5(w.T, ear.Client, "keyed/+/will", 2)
	topic := "keyed/" + nameIn(1, "k") + "/will"
	withWill := func(id, topic string) wideDevice {
		d, err := w.tryDevice(&paho5.Connect{
			ClientID: id, CleanStart: true,
			WillMessage: &paho5.WillMessage{Topic: topic, QoS: 1, Payload: []byte(id)},
		})
		succeed(w.T, err)
		return d
	}
	for index := range liveWidth {
		id := nameIn(index, "twin")
		first := withWill(id, topic)
		w.device(id)
		w.want("the reason", receiveFrom(w.T, first.ends).ReasonCode, 0x8E)
		m := receiveFrom(w.T, ear.arrivals)
		w.want("the will", []any{string(m.Payload), m.QoS}, []any{id, 1})
	}

	_, err := w.broker.CreateQueue(w.Context(), "full", api.QueueConfig{Filters: []string{"full"}, MaxMessages: liveWidth})
	succeed(w.T, err)
	w.publishIn(2, api.Message{Topic: "full"})
	withWill(nameIn(2, "late"), "full").socket.Close()
	eventually(w.T, "a will that finds no room is kept as undelivered", func() bool {
		q, err := w.broker.Queue(w.Context(), api.UndeliveredQueue)
		if err != nil {
			return false
		}
		info, err := q.Info(w.Context())
		return err == nil && info.Counts.Failed == 1
	})
}

func (w wideSite) mqttRefuses() {
	refusal := func(connect *paho5.Connect, code byte, text string) {
		d, _ := w.tryDevice(connect)
		if d.ack == nil || d.ack.ReasonCode != code || !strings.Contains(d.ack.Properties.ReasonString, text) {
			w.Fatalf("got %v, want the reason %#x with %q", d.ack, code, text)
		}
	}
	refusal(&paho5.Connect{ClientID: "kept", Properties: &paho5.ConnectProperties{SessionExpiryInterval: new(uint32(60))}}, 0x83, "sessions that are kept")
	refusal(&paho5.Connect{ClientID: "will", WillMessage: &paho5.WillMessage{Topic: "t", Retain: true}}, 0x9A, "retained messages")
	w.refuses("a kept session of version 3", connectRefusal(paho3.NewClientOptions().AddBroker("tcp://"+w.server.MQTTAddr()).SetClientID("kept").SetCleanSession(false)), "not Authorized")

	d := w.device("")
	w.want("what is available", []bool{d.ack.Properties.RetainAvailable, d.ack.Properties.SharedSubAvailable}, []bool{true, false})
	// Paho itself would keep to the CONNACK. Others would clear the retain flag in silence, if that told them to.
	raw := dial(w.T, w.server.MQTTAddr()).conn
	_, err := raw.Write([]byte("\x10\x0e\x00\x04MQTT\x05\x02\x00\x00\x00\x00\x01r" + "\x82\x10\x00\x01\x00\x00\x0a$share/g/t\x01" + "\x31\x04\x00\x01t\x00"))
	succeed(w.T, err)
	var answers strings.Builder
	_, err = bufio.NewReader(raw).WriteTo(&answers)
	succeed(w.T, err)
	shared, retained, _ := strings.Cut(answers.String(), "one shard\x9e\xe0")
	if !strings.Contains(shared, "shared subscriptions") || !strings.Contains(retained, "\x9a") || !strings.Contains(retained, "retained messages") {
		w.Fatalf("a shared subscription and a retained message get %q", answers.String())
	}
	queues, err := w.broker.Queues(w.Context(), api.Page{})
	succeed(w.T, err)
	if slices.ContainsFunc(queues, func(q api.QueueInfo) bool { return strings.HasPrefix(q.Name, "$") || strings.Contains(q.Name, "kept") }) {
		w.Fatalf("MQTT has left one of the queues %v", queues)
	}
}

func (w wideSite) redisHearsAll() {
	ctx := w.Context()
	ears := []*redis.PubSub{w.listen("r", nil), w.listen("r", nil)}
	for _, pattern := range []string{"r*", "r*"} {
		ears = append(ears, w.listen("", func(p *redis.PubSub) error { return p.PSubscribe(ctx, pattern) }))
	}
	for range liveWidth {
		r := w.redis()
		w.want("PUBLISH", r.Publish(ctx, "r", "1").Val(), len(ears))
		commands, err := r.TxPipelined(ctx, func(p redis.Pipeliner) error { return p.Publish(ctx, "r", "2").Err() })
		succeed(w.T, err)
		w.want("EXEC", commands[0].(*redis.IntCmd).Val(), len(ears))
		for _, ear := range ears {
			w.want("the messages", w.hear(ear).Payload+w.hear(ear).Payload, "12")
		}
		w.want("PUBSUB", []any{r.PubSubChannels(ctx, "r*").Val(), r.PubSubNumSub(ctx, "r", "r").Val()["r"], r.PubSubNumPat(ctx).Val()}, "[[r] 2 1]")
	}
	why, err := w.broker.Why(ctx, api.WhyQuery{Topic: "r"})
	succeed(w.T, err)
	w.want("why", why.Subscribers, len(ears))
	for _, ear := range ears {
		ear.Close()
	}
	eventually(w.T, "nobody is counted", func() bool {
		return w.publishIn(0, api.Message{Topic: "r"})+w.publishIn(1, api.Message{Topic: "r"})+w.publishIn(2, api.Message{Topic: "r"}) == 0
	})

	const burst = 5000
	ears = []*redis.PubSub{w.listen("burst", nil), w.listen("burst", nil)}
	_, err = w.redis().Pipelined(ctx, func(p redis.Pipeliner) error {
		for n := range burst {
			p.Publish(ctx, "burst", n)
		}
		return nil
	})
	succeed(w.T, err)
	for _, ear := range ears {
		for n := range burst {
			w.want("a message of the burst", w.hear(ear).Payload, n)
		}
	}

	// A key's messages keep their order, whether they go alone or in a transaction that spans slices.
	ear := w.listen("", func(p *redis.PubSub) error { return p.PSubscribe(ctx, "keyed/*/r") })
	_, err = w.redis().Pipelined(ctx, func(p redis.Pipeliner) error {
		for _, step := range []string{"1", "MULTI", "2", "EXEC", "3"} {
			if len(step) > 1 {
				p.Do(ctx, step)
				continue
			}
			for index := range liveWidth {
				p.Do(ctx, "PUBLISH", "keyed/"+nameIn(index, "k")+"/r", step)
			}
		}
		return nil
	})
	succeed(w.T, err)
	heard := map[string]string{}
	for range 3 * liveWidth {
		m := w.hear(ear)
		heard[m.Channel] += m.Payload
	}
	for channel, payloads := range heard {
		w.want(channel, payloads, "123")
	}
}

func (w wideSite) publishersHearRefusals() {
	ctx := w.Context()
	q, err := w.broker.CreateQueue(ctx, "tight", api.QueueConfig{Filters: []string{"keyed/+/tight"}, MaxMessages: liveWidth})
	succeed(w.T, err)
	topicIn := func(index int) string { return "keyed/" + nameIn(index, "k") + "/tight" }
	commands, _ := w.redis().Pipelined(ctx, func(p redis.Pipeliner) error {
		for n := range 3 * liveWidth {
			p.Do(ctx, []string{"PUBLISH", "MSG.PUSH.TOPIC"}[n/(2*liveWidth)], topicIn(n%liveWidth), n)
		}
		return nil
	})
	for _, command := range commands[:liveWidth] {
		succeed(w.T, command.Err())
	}
	for _, command := range commands[liveWidth:] {
		w.refuses(command.String(), command.Err(), "QUEUE_FULL")
	}
	mouth := w.device(nameIn(0, "tight"))
	for n := range 2 * liveWidth {
		ack, _ := mouth.Publish(ctx, &paho5.Publish{Topic: topicIn(n % liveWidth), QoS: byte(1 + n/liveWidth)})
		w.want("MQTT's reason", ack.ReasonCode, 0x97)
	}
	_, _ = mouth.Publish(ctx, &paho5.Publish{Topic: topicIn(1)})
	w.want("the reason at QoS 0", receiveFrom(w.T, mouth.ends).ReasonCode, 0x97)
	info, err := q.Info(ctx)
	succeed(w.T, err)
	w.want("the pending", info.Counts.Pending, liveWidth)
	if kept, err := w.broker.Queue(ctx, api.UndeliveredQueue); err == nil {
		page, err := kept.Browse(ctx, api.BrowseOptions{})
		succeed(w.T, err)
		w.want("one is kept as undelivered", slices.ContainsFunc(page.Messages, func(m api.QueuedMessage) bool { return strings.HasSuffix(m.Topic, "/tight") }), false)
	}
}

func (w wideSite) redisKeepsToItsSlice() {
	_, err := w.broker.CreateQueue(w.Context(), "own", api.QueueConfig{Filters: []string{"own"}, MaxMessages: liveWidth})
	succeed(w.T, err)
	r := w.redis()
	succeed(w.T, r.Publish(w.Context(), "own", 1).Err())
	w.refuses("a message past its connection's share", r.Publish(w.Context(), "own", 2).Err(), "QUEUE_FULL")
}

func (w wideSite) crimsonKnowsItsShare() {
	r, ctx := w.redis(), w.Context()
	hasRoom := func() any { return r.Do(ctx, "CONSUMER.CONCURRENCY.OK", "share").Val() }
	succeed(w.T, r.Do(ctx, "CONSUMER.CREATE", "share", "share", liveWidth).Err())
	w.publishIn(1, api.Message{Topic: "share"})
	succeed(w.T, r.Do(ctx, "MSG.PULL", "share").Err())
	w.want("room, with nothing pending", hasRoom(), true)
	w.publishIn(1, api.Message{Topic: "share"})
	w.want("room, with a message behind a share", hasRoom(), false)
	w.refuses("a pull", r.Do(ctx, "MSG.PULL", "share").Err(), "005:")
	w.publishIn(2, api.Message{Topic: "share"})
	w.want("room, with a message in another slice", hasRoom(), true)
}

func (w wideSite) selectorsJudge() {
	r := w.redis()
	succeed(w.T, r.Do(w.Context(), "FL.SUBSCRIBE", "default", `{"filters":["s/#","!s/no"],"match_headers":{"h":["v"]},"where":"$priority > 1"}`).Err())
	request, err := http.NewRequestWithContext(w.Context(), http.MethodGet, "http://"+w.server.HTTPAddr()+"/subscribe?filter=s/yes", nil)
	succeed(w.T, err)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	succeed(w.T, err)
	defer response.Body.Close()
	w.want("the status of the event stream", response.StatusCode, http.StatusOK)
	events, headers := bufio.NewReader(response.Body), api.Headers{{Key: "h", Value: "v"}}
	for index := range liveWidth {
		value := fmt.Sprint("slice-", index)
		w.want("the subscribers", []int{
			w.publishIn(index, api.Message{Topic: "s/no", Headers: headers, Priority: 2}),
			w.publishIn(index, api.Message{Topic: "s/x", Priority: 2}),
			w.publishIn(index, api.Message{Topic: "s/x", Headers: headers}),
			w.publishIn(index, api.Message{Topic: "s/yes", Headers: headers, Priority: 2, Value: []byte(value)}),
		}, []int{0, 0, 0, 2})
		if got := fmt.Sprint(r.Do(w.Context(), "FL.RECEIVE", "20s").Result()); !strings.Contains(got, value) {
			w.Fatalf("FL.RECEIVE gives %q", got)
		}
		for line := ""; !strings.Contains(line, value); {
			line, err = events.ReadString('\n')
			succeed(w.T, err)
		}
	}
}

func (w wideSite) crimsonConsumes() {
	r := w.redis()
	do := func(words ...any) string {
		w.Helper()
		reply, err := r.Do(w.Context(), words...).Result()
		succeed(w.T, err)
		return fmt.Sprint(reply)
	}
	w.refuses("a concurrency of 1", r.Do(w.Context(), "CONSUMER.CREATE", "c", "c/#", 1).Err(), "concurrency at 1")
	do("CONSUMER.CREATE", "c", "c/#", liveWidth)
	notices := w.listen("c", nil)
	for index := range liveWidth {
		w.publishIn(index, api.Message{Topic: "c/x"})
	}
	var noticed, pulled []string
	for len(noticed) < liveWidth {
		if notice := w.hear(notices).Payload; !strings.HasPrefix(notice, "pendingCount:") {
			noticed = append(noticed, notice)
		}
	}
	w.want("the counts", do("MSG.COUNTS", "c"), "[pending:3 active:0 delayed:0 completed:0 failed:0]")
	for range noticed {
		var m struct {
			Key           string
			StatusHistory map[string]string
		}
		succeed(w.T, json.Unmarshal([]byte(do("MSG.PULL", "c")), &m))
		w.want("its history", m.StatusHistory["active_at"] != "", true)
		pulled = append(pulled, m.Key)
	}
	w.want("the messages", slices.Sorted(slices.Values(pulled)), slices.Sorted(slices.Values(noticed)))
	w.refuses("one more pull", r.Do(w.Context(), "MSG.PULL", "c").Err(), "005:")
	for _, id := range pulled {
		do("MSG.FAIL", "c", id, "no")
	}
	w.want("the failed", strings.Count(do("MSG.KEYS", "c"), "failed:"), liveWidth)
	do("MSG.RETRYALL", "c")
	for range pulled {
		do("MSG.PULL", "c")
	}
	for _, id := range pulled {
		do("MSG.COMPLETE", "c", id)
	}
	if counts := do("MSG.COUNTS", "c"); !strings.HasPrefix(counts, "[pending:0 active:0 ") || !strings.Contains(do("CONSUMER.INFO", "c"), `"concurrency":3`) {
		w.Fatalf("in the end the consumer has %s", counts)
	}
	w.refuses("FL.AWAIT on the whole", r.Do(w.Context(), "FL.AWAIT", "default", "c", "", "0s").Err(), "name a slice")
	do("CONSUMER.DESTROY", "c")
}

func TestDoorsServeAllOfAWideNamespace(t *testing.T) {
	t.Parallel()
	newWideSite(t, startMQTT(t)).runAll()
}

func TestASubscriberOfAWideNamespaceGoesByItsRights(t *testing.T) {
	t.Parallel()
	role := tenantRole("$user")
	s, ctx := startTenants(t, map[string]api.RoleConfig{"red": role}), t.Context()
	succeed(t, s.server.Broker().CreateNamespace(ctx, "red", api.Placement{Shards: liveWidth}))
	ended := make(chan error, 1)
	device, arrivals := connectPaho3(t, s.mqtt("red", "device").SetConnectionLostHandler(func(_ paho3.Client, err error) { ended <- err }))
	await(t, device.Subscribe("t", 0, nil))
	w := wideSite{t, s.server, s.in("red")}
	for index := range liveWidth {
		w.publishIn(index, api.Message{Topic: "t", Value: []byte("v")})
		expectArrivals(t, arrivals, "t v 0 false")
	}
	role.Subscribe = api.Rule{}
	succeed(t, s.server.Broker().Accounts().SetRole(ctx, "red", role))
	_ = receiveFrom(t, ended)
	s.refuses("PUBSUB", s.redis("red").PubSubNumPat(ctx).Err(), "NOPERM")
	eventually(t, "no slice counts the subscriber", func() bool {
		return w.publishIn(0, api.Message{Topic: "t"})+w.publishIn(1, api.Message{Topic: "t"})+w.publishIn(2, api.Message{Topic: "t"}) == 0
	})
}

func TestDoorsOfAClusterServeAllOfAWideNamespaceAndTellOfABreak(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	c.startThree()
	w := newWideSite(t, c.running["a"])
	status := c.rest("a", "each node leads a slice", func(s jsonform.ClusterStatus) bool {
		leaders := map[string]bool{}
		for _, shard := range s.Shards[1:] {
			leaders[shard.Leader] = true
		}
		return len(leaders) == liveWidth
	})
	w.runAll()

	near := slices.IndexFunc(status.Shards[1:], func(s jsonform.ShardStatus) bool { return s.Leader == "a" })
	far := (near + 1) % liveWidth
	casual, assured := w.device(nameIn(near, "casual")), w.device(nameIn(near, "assured"))
	subscribePaho5(t, casual.Client, "b", 0)
	subscribePaho5(t, assured.Client, "b", 1)
	ears := []*redis.PubSub{w.listen("b", nil), w.listen("b", nil), w.listen("b", nil)}
	c.stop(status.Shards[1+far].Leader)
	if end := receiveFrom(t, assured.ends); !strings.Contains(end.Properties.ReasonString, "may have been missed") {
		t.Fatalf("a subscriber of QoS 1 is told %+v", end.Properties)
	}
	for _, ear := range ears {
		_, err := ear.ReceiveTimeout(t.Context(), 30*time.Second)
		w.refuses("a Redis subscriber's next read", err, "EOF")
	}
	back := w.device(nameIn(near, "assured"))
	subscribePaho5(t, back.Client, "b", 1)
	w.publishIn(far, api.Message{Topic: "b", Value: []byte("again")})
	for _, d := range []wideDevice{casual, back} {
		w.want("the message after the break", string(receiveFrom(t, d.arrivals).Payload), "again")
	}
}

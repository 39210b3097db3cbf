package resp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/handover"
	"github.com/fanlog/fanlog/internal/protocol/wire"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// shards is a door whose namespaces "one" and "two" have a shard each, with a queue like its own. It is their router.
type shards struct {
	*door
	doors map[broker.ShardID]*Server
	dials atomic.Int64
	// instead, unless nil, answers each dial of shard 1.
	instead atomic.Pointer[func() (net.Conn, error)]
	serving sync.WaitGroup
}

func openShards(t *testing.T) *shards {
	s := &shards{door: openDoor(t)}
	s.router, s.doors = s, map[broker.ShardID]*Server{0: s.Server}
	for _, name := range []string{"one", "two"} {
		must(t, s.api.CreateNamespace(t.Context(), name, api.Placement{Shards: 1}))
		_, err := s.api.Namespace(name).CreateQueue(t.Context(), "q", api.QueueConfig{Filters: []string{"t/#"}})
		must(t, err)
		id, _ := s.broker.Locate(name)
		b, err := s.broker.Local(id)
		must(t, err)
		s.doors[id] = New(b, Options{Router: s, Logger: slog.New(slog.DiscardHandler)})
	}
	t.Cleanup(func() {
		for _, d := range s.doors {
			defer func() { must(t, d.Shutdown(context.Background())) }()
		}
	})
	return s
}

func (s *shards) Reach(_ context.Context, to broker.ShardID, _ string, o access.Origin) (func(net.Conn), error) {
	return func(socket net.Conn) { s.doors[to].Take(access.PassedOn(socket, o)) }, nil
}

func (s *shards) Dial(ctx context.Context, to broker.ShardID, door string, o access.Origin) (net.Conn, error) {
	s.dials.Add(1)
	if instead := s.instead.Load(); instead != nil && to == 1 {
		return (*instead)()
	}
	serve, err := s.Reach(ctx, to, door, o)
	near, far := handover.Pipe()
	go serve(far)
	return near, err
}

func (*shards) Leader(context.Context, broker.ShardID) (handover.Leader, error) {
	return handover.Leader{Cluster: "c", Node: "there", Address: "there:9001"}, nil
}

func (*shards) Self() handover.Leader { return handover.Leader{Cluster: "c", Node: "here"} }

// breakAfter makes shard 1's door read so many commands, answer the first few with OK, and hang up.
func (s *shards) breakAfter(commands, answers int) {
	s.instead.Store(new(func() (net.Conn, error) {
		s.instead.Store(nil)
		near, far := handover.Pipe()
		s.serving.Go(func() {
			defer far.Close()
			in := wire.NewReader(far, 1<<20)
			for range commands {
				_, _ = in.ReadCommand()
			}
			_, _ = io.WriteString(far, strings.Repeat("+OK\r\n", answers))
		})
		return near, nil
	}))
	s.t.Cleanup(s.serving.Wait)
}

func (s *shards) infoIn(namespace string) api.QueueInfo {
	q, err := s.api.Namespace(namespace).Queue(s.t.Context(), "q")
	must(s.t, err)
	info, err := q.Info(s.t.Context())
	must(s.t, err)
	return info
}

func (p *peer) expectRefusal(want error) {
	p.t.Helper()
	if err := p.reply().Err(); !errors.Is(err, want) {
		p.t.Fatalf("got %v, want %v", err, want)
	}
}

func TestAPipelineAcrossShardsIsAnsweredInOrder(t *testing.T) {
	s, names := openShards(t), []string{"one", "one", "default", "two"}
	p := s.connect()
	const rounds = 500
	var commands strings.Builder
	for i := range rounds {
		for _, name := range names {
			commands.WriteString(frame("FL.PUBLISH", name, packMessages("t/a", strconv.Itoa(i))))
		}
		commands.WriteString(frame("ECHO", strconv.Itoa(i)))
	}
	p.send(commands.String() + frame("FL.PULL", "two", "q", `{"limit":1000}`))
	for i := range rounds {
		for range names {
			_, err := wire.ParseResults(nil, p.reply().Bytes)
			must(t, err)
		}
		if echo := string(p.reply().Bytes); echo != strconv.Itoa(i) {
			t.Fatalf("got %q in round %d", echo, i)
		}
	}
	deliveries, err := wire.ParseDeliveriesInto(nil, p.reply().Bytes)
	must(t, err)
	for i := range rounds {
		if string(deliveries[i].Value) != strconv.Itoa(i) {
			t.Fatalf("message %d is %q", i, deliveries[i].Value)
		}
	}
	if pending, dials := s.infoIn("one").Counts.Pending, s.dials.Load(); pending != 2*rounds || dials != 2 {
		t.Errorf("%d are pending, after %d dials", pending, dials)
	}
	if connections, err := s.api.Accounts().Connections(t.Context(), api.Page{}); len(connections) != 1 {
		t.Errorf("got %+v, %v", connections, err)
	}
}

func TestPublishesAreForwardedWithoutWaitingForEachOther(t *testing.T) {
	s := openShards(t)
	s.breakAfter(3, 3)
	p := s.connect()
	p.send(strings.Repeat(frame("FL.PUBLISH", "one", packMessages("t/a", "x")), 3))
	for range 3 {
		must(t, p.reply().Err())
	}
}

func TestARedisClientWorksInAHomeThatIsElsewhere(t *testing.T) {
	for _, protocol := range []int{2, 3} {
		s, ctx := openShards(t), t.Context()
		r := redis.NewClient(&redis.Options{Addr: s.addr, Username: "me/one", Password: "any", Protocol: protocol})
		defer r.Close()
		sub := r.Subscribe(ctx, "t/a")
		defer sub.Close()
		_, err := sub.Receive(ctx)
		must(t, err)
		replies, err := r.TxPipelined(ctx, func(tx redis.Pipeliner) error {
			tx.Publish(ctx, "t/a", "first")
			tx.Echo(ctx, "between")
			tx.Do(ctx, "MSG.PUSH.CONSUMER", "q", "")
			return nil
		})
		if got := fmt.Sprint(replies); err != nil || got != "[publish t/a first: 1 echo between: between MSG.PUSH.CONSUMER q : Ok]" {
			t.Fatalf("got %s, %v", got, err)
		}
		if m, err := sub.ReceiveMessage(ctx); err != nil || m.Payload != "first" {
			t.Fatalf("got %v, %v", m, err)
		}
		if counts, err := r.PubSubNumSub(ctx, "t/a").Result(); counts["t/a"] != 1 {
			t.Errorf("got %v, %v", counts, err)
		}
		if err := r.Do(ctx, "MSG.PULL", "absent").Err(); err == nil || err.Error() != string(errNoConsumer) {
			t.Errorf("got %v", err)
		}
		if pending := s.infoIn("one").Counts.Pending; pending != 2 || s.info().Counts.Pending != 0 {
			t.Errorf("%d are pending", pending)
		}
	}
}

func TestWhatFollowsASubscribeIsHandedOverWithIt(t *testing.T) {
	s := openShards(t)
	p := s.connect()
	p.send("AUTH me/one any\r\nCLIENT SETNAME mine\r\nPUBLISH t/a x\r\nUNSUBSCRIBE a b\r\nSUBSCRIBE 't/a'\r\nUNSUBSCRIBE\r\nCLIENT GETNAME\r\nFL.QUEUE.OPEN two q\r\nFL.NAMESPACE.LIST\r\n")
	var got []string
	for range 10 {
		reply := p.reply()
		if len(reply.Items) > 0 {
			reply = reply.Items[0]
		}
		got = append(got, string(reply.Bytes))
	}
	if got := strings.Join(got, " "); got != "OK OK  unsubscribe unsubscribe subscribe unsubscribe mine OK default" {
		t.Errorf("got %q", got)
	}
	if connections, err := s.api.Accounts().Connections(t.Context(), api.Page{}); len(connections) != 1 || connections[0].Client != "mine" {
		t.Errorf("got %+v, %v", connections, err)
	}
}

func TestAForwardedCommandHasItsCallersRightsAndSeat(t *testing.T) {
	s, ctx := openShards(t), t.Context()
	must(t, s.api.Namespace("one").SetQuotas(ctx, api.Quotas{Connections: 1}))
	must(t, s.api.Accounts().SetRole(ctx, "boss", api.RoleConfig{Admin: true}))
	must(t, s.api.Accounts().SetRole(ctx, "tenant", api.RoleConfig{Namespaces: []string{"one"}, Publish: api.Rule{Default: api.Allow}}))
	must(t, s.api.Accounts().CreateUsers(ctx, api.UserConfig{Name: "boss", Role: "boss"}, api.UserConfig{Name: "tenant", Role: "tenant"}))
	logIn := func(p *peer, user string) *peer {
		token, err := s.api.Accounts().CreateToken(ctx, user, "")
		must(t, err)
		must(t, p.do("AUTH", token.Secret).Err())
		return p
	}
	p := logIn(s.connect(), "boss")
	must(t, p.do("FL.QUEUE.PAUSE", "one", "q").Err())
	logIn(p, "tenant")
	for _, words := range [][]string{{"FL.QUEUE.PAUSE", "one", "q"}, {"FL.STATUS", "two"}, {"FL.LOCATE", "two"}} {
		p.send(frame(words...))
		p.expectRefusal(api.ErrForbidden)
	}
	p.send(frame("FL.SHARD", "2"))
	p.expectRefusal(wire.ErrMoved)

	second := logIn(s.connect(), "tenant")
	second.send(frame("PUBLISH", "t/a", "x"))
	second.expectRefusal(api.ErrQuotaExceeded)
	must(t, p.do("QUIT").Err())
	p.expectEnd()
	must(t, second.do("PUBLISH", "t/a", "x").Err())
}

func TestASubscriptionInAnotherShardIsFollowed(t *testing.T) {
	s := openShards(t)
	p := s.connect()
	must(t, p.do("FL.SUBSCRIBE", "one", `{"filters":["live"]}`).Err())
	for _, name := range []string{"default", "two"} {
		p.send(frame("FL.SUBSCRIBE", name, `{"filters":["live"]}`))
		p.expectRefusal(api.ErrExists)
	}
	must(t, p.do("FL.PUBLISH", "one", packMessages("live", "x")).Err())
	if records, err := wire.ParseRecordsInto(nil, p.do("FL.RECEIVE", "1h").Items[0].Bytes); len(records) != 1 {
		t.Fatalf("got %v, %v", records, err)
	}
	must(t, p.do("FL.UNSUBSCRIBE").Err())
	must(t, s.doors[1].Shutdown(t.Context()))
	must(t, p.do("FL.SUBSCRIBE", "two", `{"filters":["live"]}`).Err())
	must(t, s.doors[2].Shutdown(t.Context()))
	p.expectEnd()
}

func TestAForwardedWaitEndsWhenItsClientGoes(t *testing.T) {
	s := openShards(t)
	p := s.connect()
	p.send(frame("FL.PULL", "one", "q", `{"wait":"1h"}`) + frame("FL.QUEUE.OPEN", "one", "q"))
	eventually(t, "the pull waits", func() bool { return s.infoIn("one").Consumers == 1 })
	must(t, p.CloseWrite())
	p.expectRefusal(api.ErrUnavailable)
	must(t, p.reply().Err())
	p.expectEnd()
}

func TestATieInAnotherShardEndsWithItsClientButNotWithTheDoor(t *testing.T) {
	s := openShards(t)
	worker := func(namespace string) *peer {
		p := s.connect()
		must(t, p.do("FL.PUBLISH", namespace, packMessages("t/a", "x")).Err())
		must(t, p.do("FL.TIE", namespace, "q", "w").Err())
		must(t, p.do("FL.PULL", namespace, "q", `{"consumer":"w"}`).Err())
		return p
	}
	worker("one").Close()
	eventually(t, "the consumer leaves", func() bool { return s.infoIn("one").Counts.Active == 0 })
	worker("two")
	must(t, s.Shutdown(t.Context()))
	_, err := s.api.Namespace("two").Publish(t.Context(), api.Message{Topic: "t/a"}) // behind a leave, were there one
	must(t, err)
	if counts := s.infoIn("two").Counts; counts.Active != 1 {
		t.Errorf("got %+v", counts)
	}
}

func TestABrokenUpstreamFailsOnlyWhatWasSent(t *testing.T) {
	s := openShards(t)
	p := s.connect()
	publish := frame("FL.PUBLISH", "one", packMessages("t/a", "x"))
	s.breakAfter(2, 1)
	p.send(publish + publish + frame("FL.QUEUE.OPEN", "two", "q"))
	must(t, p.reply().Err())
	p.expectRefusal(api.ErrOutcomeUnknown)
	must(t, p.reply().Err())

	s.breakAfter(1, 0)
	p.send(frame("FL.QUEUE.INFO", "one", "q"))
	p.expectRefusal(api.ErrUnavailable)
	p.send(publish)
	must(t, p.reply().Err())
}

func TestABrokenUpstreamEndsAClientThatHadStateThere(t *testing.T) {
	s := openShards(t)
	for _, command := range []string{frame("FL.PUBLISH", "one", packMessages("t/a", "x"), "PRODUCER", "1", "1", "1"), frame("FL.TIE", "one", "q", "w")} {
		s.breakAfter(1, 1)
		p := s.connect()
		p.send(command)
		must(t, p.reply().Err())
		p.expectEnd()
	}
}

func TestAnUnreachableShardFailsOnlyItsOwnCommands(t *testing.T) {
	s := openShards(t)
	s.instead.Store(new(func() (net.Conn, error) { return nil, api.ErrUnavailable }))
	p := s.connect()
	publish := frame("FL.PUBLISH", "one", packMessages("t/a", "x"))
	p.send(publish + publish + frame("FL.QUEUE.OPEN", "default", "q"))
	p.expectRefusal(api.ErrUnavailable)
	p.expectRefusal(api.ErrUnavailable)
	must(t, p.reply().Err())
	if dials := s.dials.Load(); dials != 1 {
		t.Errorf("commands that came together took %d dials", dials)
	}
	p.send(frame("FL.PUBLISH", "one", packMessages("t/a", "x"), "PRODUCER", "1", "1", "1"))
	p.expectRefusal(api.ErrUnavailable)
	p.expectEnd()
}

func TestAClientThatDoesNotReadForwardedRepliesIsHeldBack(t *testing.T) {
	s := openShards(t)
	topic, err := s.api.Namespace("one").CreateTopic(t.Context(), "large", api.TopicConfig{Partitions: 1})
	must(t, err)
	_, err = topic.Publish(t.Context(), nil, make([]byte, 512<<10))
	must(t, err)
	p := s.connect()
	const count = 60
	p.send(strings.Repeat(frame("FL.TOPIC.READ", "one", "large"), count))
	eventually(t, "replies pile up", func() bool { return s.broker.Buffers().Used() > outboxBytes/2 })
	for range count {
		if reply := p.reply(); len(reply.Items) == 0 || len(reply.Items[0].Bytes) < 512<<10 {
			t.Fatalf("got %.100q", reply.Bytes)
		}
	}
	p.Close()
	eventually(t, "all is given back", func() bool { return s.broker.Buffers().Used() == 0 })
}

func TestAConnectionThatChoseAShardIsToldOfAMove(t *testing.T) {
	s := openShards(t)
	p := s.connect()
	if hello, shard := p.do("HELLO", "3"), p.do("FL.LOCATE", "two"); hello.Field("sharded").Int != 1 || shard.Int != 2 {
		t.Fatalf("got %+v and %+v", hello, shard)
	}
	leader := p.do("FL.LEADER", "2")
	if proof := p.do("FL.PROVE", "x"); leader.Kind != wire.KindMap || string(proof.Bytes) != wire.Proof(string(leader.Field("own_key").Bytes), "x") {
		t.Errorf("got %+v and %q", leader, proof.Bytes)
	}
	p.send(frame("FL.SHARD", "3") + frame("FL.SHARD", "2") + frame("FL.QUEUE.OPEN", "two", "q") + frame("FL.QUEUE.OPEN", "one", "q") + frame("FL.NAMESPACE.LIST"))
	p.expectRefusal(wire.ErrMoved)
	must(t, p.reply().Err())
	must(t, p.reply().Err())
	p.expectRefusal(wire.ErrMoved)
	p.expectRefusal(wire.ErrMoved)
	if dials := s.dials.Load(); dials != 0 {
		t.Errorf("there were %d dials", dials)
	}
}

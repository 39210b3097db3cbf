package server

import (
	"context"
	"errors"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/client"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func TestRESPClientsFollowANamespaceIntoItsShardAndOut(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	s := start(ctx, t, Config{Data: t.TempDir(), HTTP: Off, RESP: "0", MQTT: Off, Kafka: Off, AMQP: Off})
	b, err := client.Dial(ctx, s.RESPAddr()+"/acme")
	succeed(t, err)
	defer b.Close()
	redis := dial(t, s.RESPAddr())
	for range 2 {
		succeed(t, b.CreateNamespace(ctx, "acme", api.Placement{Shards: 1}))
		fill(t, b, "go")
		redis.exchange("AUTH me/acme any\nMULTI\nPUBLISH t redis\nEXEC\n", ":0")
		expectBacklog(t, b, "go", "redis")

		subscriber := dial(t, s.RESPAddr())
		subscriber.exchange("AUTH me/acme any\nSUBSCRIBE live\n", ":1")
		redis.exchange("PUBLISH live heard\n", ":1")
		subscriber.exchange("", "heard")

		succeed(t, b.DeleteNamespace(ctx, "acme"))
		redis.exchange("CONSUMER.EXISTS q\n", "+false")
		if _, err := b.Queue(ctx, "q"); !errors.Is(err, api.ErrNotFound) {
			t.Fatalf("got %v", err)
		}
	}
}

// countedListener counts the connections that it accepts.
type countedListener struct {
	net.Listener
	accepted atomic.Int64
}

func (l *countedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	l.accepted.Add(1)
	return conn, err
}

// startLedApart starts three nodes with the namespaces "one" and "two". It returns the node that leads neither, and their leaders.
func (c *nodes) startLedApart() (neither, one, two string) {
	c.start("a", "b", "c")
	c.settle()
	c.createShard("a", "one", `{"shards":1}`)
	c.createShard("a", "two", `{"shards":1}`)
	c.rest("a", "two nodes lead a shard each", func(s jsonform.ClusterStatus) bool {
		if len(s.Shards) < 3 {
			return false
		}
		one, two = s.Shards[1].Leader, s.Shards[2].Leader
		return one != two
	})
	return strings.NewReplacer(one, "", two, "").Replace("abc"), one, two
}

func TestTheGoClientDialsEachShardsLeaderAndOutlivesOne(t *testing.T) {
	c, listeners := planNodes(t, "a", "b", "c"), map[string]*countedListener{}
	for id, config := range c.configs {
		listeners[id] = &countedListener{Listener: listen(t)}
		config.RESP, config.RESPListener = "", listeners[id]
	}
	neither, one, two := c.startLedApart()
	b, err := client.Dial(t.Context(), c.running[neither].RESPAddr())
	succeed(t, err)
	defer b.Close()

	ctx, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()
	counts := map[string]*atomic.Int64{"one": {}, "two": {}}
	for name, count := range counts {
		_, err := b.Namespace(name).CreateQueue(ctx, "numbers", api.QueueConfig{Filters: []string{"n"}})
		succeed(t, err)
		writers.Go(func() {
			for ; ctx.Err() == nil; count.Add(1) {
				if _, err := b.Namespace(name).Publish(t.Context(), api.Message{Topic: "n", Value: strconv.AppendInt(nil, count.Load(), 10)}); err != nil {
					t.Errorf("%s: %v", name, err)
					return
				}
			}
		})
	}
	goOn := func() {
		for name, count := range counts {
			before := count.Load()
			eventually(t, name+" goes on", func() bool { return count.Load() > before+20 })
		}
	}
	goOn()
	if listeners[one].accepted.Load() == 0 || listeners[two].accepted.Load() == 0 {
		t.Error("a leader was not dialled")
	}
	c.stop(one)
	goOn()
	stop()
	writers.Wait()

	for name, count := range counts {
		q, err := b.Namespace(name).Queue(t.Context(), "numbers")
		succeed(t, err)
		var next int64
		for {
			got, err := q.Pull(t.Context(), api.PullOptions{Limit: 1000})
			succeed(t, err)
			if len(got) == 0 {
				break
			}
			for _, d := range got {
				if string(d.Value) != strconv.FormatInt(next, 10) {
					t.Fatalf("%s has %s in place of %d", name, d.Value, next)
				}
				next++
			}
		}
		if next != count.Load() {
			t.Errorf("%s has %d messages of %d", name, next, count.Load())
		}
	}
}

func TestARedisConnectionOutlivesTheLeaderOfAShardThatItUses(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	neither, one, two := c.startLedApart()
	redis, subscriber := dial(t, c.running[two].RESPAddr()), dial(t, c.running[neither].RESPAddr())
	subscriber.exchange("AUTH me/two any\nSUBSCRIBE live\n", ":1")
	redis.exchange("AUTH me/one any\nPUBLISH t before\nFL.NAMESPACE.LIST\n", "two")
	c.stop(one)
	eventually(t, "the shard answers again", func() bool {
		redis.exchange("PING\nCONSUMER.EXISTS q\n", "+PONG")
		line, err := redis.reader.ReadString('\n')
		succeed(t, err)
		return line == "+true\r\n"
	})
	redis.exchange("PUBLISH t after\n", ":0")
	redis.exchange("AUTH me/two any\nPUBLISH live heard\n", ":1")
	subscriber.exchange("", "heard")
	expectBacklog(t, c.running[neither].Broker().Namespace("one"), "one", "before", "after")
}

func TestARedisSubscriberIsCutOffWhenItsNamespaceIsGivenAShard(t *testing.T) {
	t.Parallel()
	s := start(t.Context(), t, Config{Memory: true, HTTP: Off, RESP: "0", MQTT: Off, Kafka: Off, AMQP: Off})
	subscriber := dial(t, s.RESPAddr())
	subscriber.exchange("SUBSCRIBE live\n", ":1")
	succeed(t, s.Broker().CreateNamespace(t.Context(), api.DefaultNamespace, api.Placement{Shards: 1}))
	succeed(t, subscriber.conn.SetReadDeadline(time.Now().Add(20*time.Second)))
	_, err := io.Copy(io.Discard, subscriber.reader)
	succeed(t, err)
}

package resp

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// plain is a reply's text, with spaces between its items.
func plain(r wire.Reply) string {
	if r.Kind == wire.KindInt {
		return strconv.FormatInt(r.Int, 10)
	}
	items := make([]string, len(r.Items))
	for i, item := range r.Items {
		items[i] = plain(item)
	}
	return string(r.Bytes) + strings.Join(items, " ")
}

// expect sends a command, if it is given one, and checks the next reply. A want
// that ends in "…" is how the reply starts.
func (p *peer) expect(want string, words ...string) {
	p.t.Helper()
	if len(words) > 0 {
		p.send(frame(words...))
	}
	got := plain(p.reply())
	if start, open := strings.CutSuffix(want, "…"); got != want && (!open || !strings.HasPrefix(got, start)) {
		p.t.Fatalf("%.99q got %.300q, want %q", words, got, want)
	}
}

func TestRedisClientSubscribes(t *testing.T) {
	withRedisClients(t, func(t *testing.T, r *redis.Client) {
		ctx := t.Context()
		sub := r.Subscribe(ctx, "t/news")
		defer sub.Close()
		must(t, sub.PSubscribe(ctx, "t/*"))
		receive := func(want string) {
			t.Helper()
			if event, err := sub.ReceiveTimeout(ctx, patience); err != nil || fmt.Sprint(event) != want {
				t.Fatalf("got %v, %v; want %s", event, err, want)
			}
		}
		receive("subscribe: t/news")
		receive("psubscribe: t/*")
		if n, counts := r.Publish(ctx, "t/news", "hi").Val(), r.PubSubNumSub(ctx, "t/news").Val(); n != 2 || counts["t/news"] != 1 {
			t.Fatalf("it reached %d, of %v", n, counts)
		}
		receive("Message<t/news: hi>")
		receive("Message<t/news: hi>")
		must(t, sub.Ping(ctx, "there"))
		receive("Pong<there>")
		if pulled := r.Do(ctx, "msg.pull", "q").String(); !strings.Contains(pulled, `"value":"hi"`) {
			t.Fatalf("the queue has %s", pulled)
		}
		sub.Close()
		eventually(t, "the subscriber is forgotten", func() bool {
			return r.PubSubNumPat(ctx).Val() == 0 && r.Publish(ctx, "t/news", "").Val() == 0
		})
	})
}

func TestChannelsThatAreNoTopicsAreRefused(t *testing.T) {
	p := openDoorWith(t, broker.Options{Memory: true, Limits: api.Limits{Filters: 2}}).connect()
	for _, channel := range []string{"", "a\x00", "\xff"} {
		p.expect("INVALID…", "PUBLISH", channel, "x")
		p.expect("INVALID…", "SUBSCRIBE", "fine", channel)
		p.expect("INVALID…", "PSUBSCRIBE", channel)
	}
	p.expect("TOO_LARGE…", "SUBSCRIBE", "a", "b", "c")
	p.expect("", "PUBSUB", "CHANNELS")
}

func TestRefusedPublishFailsNoNeighbourAndKeepsOrder(t *testing.T) {
	for name, bad := range map[string]string{"before the journal": "\xff", "by apply": "full"} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			d := openDoorWith(t, broker.Options{Dir: dir})
			_, err := d.api.CreateQueue(t.Context(), "full", api.QueueConfig{Filters: []string{"full"}, MaxBytes: 1})
			must(t, err)
			_, err = d.api.CreateTopic(t.Context(), "t", api.TopicConfig{Partitions: 3, Compression: api.CompressionZstd})
			must(t, err)
			p, sub := d.connect(), d.connect()
			sub.expect("psubscribe * 1", "PSUBSCRIBE", "*")
			const n = 3 * batchMessages
			var pipeline strings.Builder
			for i := range n {
				if i == 7 {
					pipeline.WriteString(frame("PUBLISH", bad, "refused") + frame("PUBLISH", "live", "only"))
				}
				pipeline.WriteString(frame("PUBLISH", "t/a", strconv.Itoa(i)))
			}
			p.send(pipeline.String())
			for i := range n {
				if i == 7 {
					p.expect(map[string]string{"\xff": "INVALID topic…", "full": "QUEUE_FULL queue…"}[bad])
					p.expect("1")
					sub.expect("pmessage * live only")
				}
				p.expect("1")
				sub.expect("pmessage * t/a " + strconv.Itoa(i))
			}
			expectCounting(t, afterCrash(t, dir), n)
			expectCounting(t, d.api, n)
		})
	}
}

// afterCrash opens a copy of the folder of a running broker, and so replays its journal.
func afterCrash(t *testing.T, dir string) api.Broker {
	copied := t.TempDir()
	must(t, os.CopyFS(copied, os.DirFS(dir)))
	b, err := broker.Open(broker.Options{Dir: copied})
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	return b.Namespace(api.DefaultNamespace)
}

func expectCounting(t *testing.T, b api.Broker, n int) {
	t.Helper()
	q, err := b.Queue(t.Context(), "q")
	must(t, err)
	pulled, err := q.Pull(t.Context(), api.PullOptions{Limit: api.MaxPull})
	if err != nil || len(pulled) != n {
		t.Fatalf("the queue has %d of %d, %v", len(pulled), n, err)
	}
	for i, m := range pulled {
		if string(m.Value) != strconv.Itoa(i) {
			t.Fatalf("message %d is %q", i, m.Value)
		}
	}
}

func TestRepliesKeepTheirPlacesAroundGatheredPublishes(t *testing.T) {
	p := openDoor(t).connect()
	publish := frame("PUBLISH", "t/a", "x")
	p.send(publish + frame("NOPE") + publish + frame("PUBLISH") + publish + frame("msg.push.topic", "t/a", "x") +
		frame("msg.push.consumer", "q", "x") + frame("msg.push.consumer", "nobody", "x") + frame("msg.push.consumer", "", "x") +
		frame("msg.counts", "q") + publish + "*x\r\n")
	for _, want := range []string{
		"0", "ERR unknown…", "0", "ERR wrong number…", "0", "Ok", "Ok", "001:incorrect_consumer_id", "001:incorrect_consumer_id",
		"pending:5 …", "0", "ERR protocol error…",
	} {
		p.expect(want)
	}
	p.expectEnd()
}

func TestMessagesComeOnlyBetweenTheConfirmations(t *testing.T) {
	d := openDoor(t)
	var flood sync.WaitGroup
	done := make(chan struct{})
	defer flood.Wait()
	defer close(done)
	flood.Go(func() {
		for range 2_000_000 {
			select {
			case <-done:
				return
			default:
				_, _ = d.api.Publish(t.Context(), api.Message{Topic: "busy"}) // the subscriber checks what arrives
			}
		}
	})
	p := d.connect()
	p.expect("subscribe quiet 1", "SUBSCRIBE", "quiet")
	for range 30 {
		p.expect("subscribe busy 2", "SUBSCRIBE", "busy")
		got := plain(p.do("UNSUBSCRIBE", "busy"))
		for got == "message busy " {
			got = plain(p.reply())
		}
		if got != "unsubscribe busy 1" {
			t.Fatalf("got %q", got)
		}
		p.expect("pong ", "PING")
	}
}

func TestSubscriberThatFallsBehindIsCutOffWithoutAGap(t *testing.T) {
	d := openDoor(t)
	p := d.connect()
	p.expect("subscribe live 1", "SUBSCRIBE", "live")
	const n = 100
	value := make([]byte, 1<<20)
	for value[0] = 0; value[0] < n; value[0]++ {
		_, err := d.api.Publish(t.Context(), api.Message{Topic: "live", Value: value})
		must(t, err)
	}
	for next := byte(0); ; next++ {
		reply, err := p.in.ReadReply()
		if errors.Is(err, os.ErrDeadlineExceeded) || err == nil && (reply.Items[2].Bytes[0] != next || next == n-1) {
			t.Fatalf("at message %d: %v", next, err)
		} else if err != nil {
			return
		}
	}
}

func TestSubscriberThatLeavesGivesBackItsBacklog(t *testing.T) {
	d := openDoor(t)
	p := d.connect()
	p.expect("subscribe live 1", "SUBSCRIBE", "live")
	// This is more than the outbox and the subscriber's buffer take together.
	value := make([]byte, 1<<20)
	for range 100 {
		_, err := d.api.Publish(t.Context(), api.Message{Topic: "live", Value: value})
		must(t, err)
	}
	p.Close()
	eventually(t, "the buffers are free", func() bool { return d.connections() == 0 && d.broker.Buffers().Used() == 0 })
}

func BenchmarkPipelinedPublish(b *testing.B) {
	const depth = 500
	d := openDoorWith(b, broker.Options{Dir: b.TempDir()})
	pipeline := strings.Repeat(frame("PUBLISH", "t/a", strings.Repeat("x", 100)), depth)
	p := d.connect()
	b.ReportAllocs()
	for b.Loop() {
		p.send(pipeline)
		for range depth {
			must(b, p.reply().Err())
		}
	}
	b.ReportMetric(float64(b.N*depth)/b.Elapsed().Seconds(), "msgs/s")
}

package client_test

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
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/accept"
	"github.com/fanlog/fanlog/internal/door/handover"
	"github.com/fanlog/fanlog/internal/door/resp"
	"github.com/fanlog/fanlog/internal/protocol/wire"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// pretence is one broker that passes for a cluster. Its nodes are doors, and all its shards are led by the node "far".
type pretence struct {
	t     *testing.T
	root  *broker.Broker
	local api.Broker
	near  string // the address of a node that leads nothing
	// advertised is the address that is given for "far", and down a shard that cannot be reached, or -1.
	advertised atomic.Pointer[string]
	down       atomic.Int64
	relayed    atomic.Int64 // connections that "near" has handed over

	mu    sync.Mutex
	doors map[broker.ShardID]*accept.Loop
}

func pretend(t *testing.T) *pretence {
	b, err := broker.Open(broker.Options{Memory: true})
	must(t, err)
	p := &pretence{t: t, root: b, local: b.Namespace(api.DefaultNamespace), doors: map[broker.ShardID]*accept.Loop{}}
	t.Cleanup(func() {
		p.down.Store(-1)
		for id := range p.doors {
			p.closeDoor(id)
		}
		must(t, b.Close())
	})
	p.down.Store(-1)
	p.near = p.listenAs("near")
	p.advertised.Store(new(p.listenAs("far")))
	return p
}

func (p *pretence) listenAs(node string) string {
	l, door := listen(p.t), resp.New(p.root, resp.Options{Router: pretendedNode{p, node}})
	served := start(func() error { return door.Serve(l) })
	p.t.Cleanup(func() {
		must(p.t, door.Shutdown(context.Background()))
		must(p.t, <-served)
	})
	return l.Addr().String()
}

func (p *pretence) closeDoor(id broker.ShardID) {
	p.mu.Lock()
	door := p.doors[id]
	delete(p.doors, id)
	p.mu.Unlock()
	if door != nil {
		must(p.t, door.Shutdown(context.Background()))
	}
}

// create gives a namespace the next shard, and the queue "q".
func (p *pretence) create(name string) {
	must(p.t, p.local.CreateNamespace(p.t.Context(), name, api.Placement{Shards: 1}))
	must(p.t, errorOf(p.local.Namespace(name).CreateQueue(p.t.Context(), "q", api.QueueConfig{Filters: []string{"t/#"}})))
}

func (p *pretence) dial(address string, options ...client.Option) api.Broker {
	b, err := client.Dial(p.t.Context(), address, options...)
	must(p.t, err)
	p.t.Cleanup(func() { b.Close() })
	return b
}

func (p *pretence) expectPending(namespace string, want int64) {
	p.t.Helper()
	q, err := p.local.Namespace(namespace).Queue(p.t.Context(), "q")
	must(p.t, err)
	if info, err := q.Info(p.t.Context()); err != nil || info.Counts.Pending != want {
		p.t.Errorf("%s has %+v, %v; want %d pending", namespace, info.Counts, err, want)
	}
}

type pretendedNode struct {
	*pretence
	name string
}

func (n pretendedNode) Self() handover.Leader { return handover.Leader{Cluster: "c", Node: n.name} }

func (n pretendedNode) Leader(_ context.Context, of broker.ShardID) (handover.Leader, error) {
	if int64(of) == n.down.Load() {
		return handover.Leader{}, api.ErrUnavailable
	}
	return handover.Leader{Cluster: "c", Node: "far", Address: *n.advertised.Load()}, nil
}

func (n pretendedNode) Reach(_ context.Context, to broker.ShardID, _ string, o access.Origin) (func(net.Conn), error) {
	b, err := n.root.Local(to)
	if err != nil || int64(to) == n.down.Load() {
		return nil, api.ErrUnavailable
	}
	if n.name == "near" {
		n.relayed.Add(1)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.doors[to] == nil {
		n.doors[to] = resp.New(b, resp.Options{Router: pretendedNode{n.pretence, "far"}}).Loop
	}
	door := n.doors[to]
	return func(socket net.Conn) { door.Take(access.PassedOn(socket, o)) }, nil
}

func (pretendedNode) Dial(context.Context, broker.ShardID, string, access.Origin) (net.Conn, error) {
	return nil, errors.New("the client's commands should need no forwarding")
}

func publishIn(ctx context.Context, b api.Broker, namespace string) error {
	return errorOf(b.Namespace(namespace).Publish(ctx, api.Message{Topic: "t/a"}))
}

func TestHandlesFollowANamespaceThatIsGivenAShardAndDeleted(t *testing.T) {
	p, ctx := pretend(t), t.Context()
	b := p.dial(p.near)
	live, err := b.Namespace("acme").Subscribe(ctx, api.SubscribeConfig{Filters: []string{"t/#"}})
	must(t, err)
	defer live.Close()
	heard := func() bool {
		result, err := p.local.Namespace("acme").Publish(ctx, api.Message{Topic: "t/live"})
		return err == nil && result.Subscribers == 1
	}
	for id := range broker.ShardID(2) {
		must(t, publishIn(ctx, b, "acme"))
		p.create("acme")
		must(t, publishIn(ctx, b, "acme"))
		p.expectPending("acme", 1)
		q, err := b.Namespace("acme").Queue(ctx, "q")
		must(t, err)
		got, err := q.Pull(ctx, api.PullOptions{Consumer: "c", Streaming: true})
		must(t, err)
		must(t, q.Complete(ctx, got[0].Receipt))
		eventually(t, "the subscription is in the new shard", heard)

		must(t, p.local.DeleteNamespace(ctx, "acme"))
		p.closeDoor(id + 1)
		if _, err := q.Info(ctx); !errors.Is(err, api.ErrNotFound) {
			t.Fatalf("got %v", err)
		}
		eventually(t, "the subscription is back in shard 0", heard)
	}
}

func TestAShardThatIsDownHoldsUpNoOther(t *testing.T) {
	p, ctx := pretend(t), t.Context()
	p.create("one")
	p.create("two")
	b := p.dial(p.near)
	must(t, publishIn(ctx, b, "one"))
	p.down.Store(1)
	p.closeDoor(1)
	stalled := start(func() error { return publishIn(ctx, b, "one") })
	for range 20 {
		must(t, publishIn(ctx, b, "two"))
		must(t, errorOf(b.Namespaces(ctx)))
	}
	p.down.Store(-1)
	must(t, <-stalled)
	p.expectPending("one", 2)
	p.expectPending("two", 20)
}

func TestANamespaceIsFoundWhileShardZeroIsDown(t *testing.T) {
	p, ctx := pretend(t), t.Context()
	p.create("one")
	p.down.Store(0)
	must(t, publishIn(ctx, p.dial(p.near), "one"))

	// These calls are made before the client can know of any shard.
	way := startProxy(t, p.near)
	way.target.Store(nil)
	b := p.dial(way.addr, client.ConnectLater())
	published := start(func() error { return publishIn(ctx, b, "one") })
	opened := start(func() error { return errorOf(b.Namespace("one").Queue(ctx, "q")) })
	time.Sleep(20 * time.Millisecond)
	way.target.Store(&p.near)
	must(t, errors.Join(<-published, <-opened))
	must(t, errorOf(b.Cluster().Status(ctx)))
}

func TestAPublishInDoubtIsNotSentToAnotherShard(t *testing.T) {
	p, ctx := pretend(t), t.Context()
	p.create("one")
	way := startProxy(t, *p.advertised.Load())
	b := p.dial(way.addr)
	must(t, publishIn(ctx, b, "one"))
	q, err := p.local.Namespace("one").Queue(ctx, "q")
	must(t, err)
	way.replies.Lock()
	published := start(func() error { return publishIn(ctx, b, "one") })
	eventually(t, "it is stored", func() bool { info, _ := q.Info(ctx); return info.Counts.Pending == 2 })
	must(t, p.local.DeleteNamespace(ctx, "one"))
	p.create("one")
	way.cut()
	way.replies.Unlock()
	if err := <-published; !errors.Is(err, api.ErrOutcomeUnknown) || errors.Is(err, wire.ErrMoved) {
		t.Errorf("got %v", err)
	}
	must(t, publishIn(ctx, b, "one"))
	p.expectPending("one", 1)
}

func TestALeaderIsDialledUnlessADialerWasNotGivenItsAddress(t *testing.T) {
	p, ctx := pretend(t), t.Context()
	p.create("one")
	own := client.Dialer(new(net.Dialer).DialContext)
	must(t, publishIn(ctx, p.dial(p.near), "one"))
	must(t, publishIn(ctx, p.dial(p.near+","+*p.advertised.Load(), own), "one"))
	if relayed := p.relayed.Load(); relayed != 0 {
		t.Errorf("%d connections were relayed", relayed)
	}
	must(t, publishIn(ctx, p.dial(p.near+","+p.listenAs("near"), own), "one"))
	if p.relayed.Load() == 0 {
		t.Error("no connection was relayed")
	}
}

func TestWhatIsNotTheLeaderGetsNoPasswordAndIsNotTriedAgain(t *testing.T) {
	for name, answer := range map[string]string{"silent": "", "agreeable": "+OK\r\n", "another node": "$64\r\n" + wire.Proof("", "") + "\r\n"} {
		t.Run(name, func(t *testing.T) {
			p, l := pretend(t), listen(t)
			p.create("one")
			p.advertised.Store(new(l.Addr().String()))
			var heard strings.Builder
			listened := start(func() error {
				for {
					socket, err := l.Accept()
					if err != nil {
						return err
					}
					_, _ = io.WriteString(socket, answer)
					_, _ = io.Copy(&heard, socket)
					socket.Close()
				}
			})
			b := p.dial(p.near, client.Login("me", "s3cret"))
			must(t, publishIn(t.Context(), b, "one"))
			must(t, errorOf(b.Namespace("one").Queue(t.Context(), "q")))
			l.Close()
			if err := <-listened; !errors.Is(err, net.ErrClosed) {
				t.Error(err)
			}
			if got := heard.String(); strings.Count(got, "FL.PROVE") > 1 || strings.Contains(got, "HELLO") {
				t.Errorf("it heard %q", got)
			}
		})
	}
}

func TestALeaderThatGoesSilentIsGivenUp(t *testing.T) {
	p, ctx := pretend(t), t.Context()
	p.create("one")
	way := startProxy(t, *p.advertised.Load())
	p.advertised.Store(&way.addr)
	b := p.dial(p.near)
	must(t, publishIn(ctx, b, "one"))
	way.replies.Lock()
	defer way.replies.Unlock()
	must(t, publishIn(ctx, b, "one"))
	p.expectPending("one", 2)
}

func TestABrokerThatKnowsOfNoShardsIsAskedNothingAboutThem(t *testing.T) {
	heard := make(chan string, 8)
	old := func(context.Context, string, string) (net.Conn, error) {
		near, far := handover.Pipe()
		go func() {
			defer far.Close()
			in := wire.NewReader(far, 1<<20)
			for words, err := in.ReadCommand(); err == nil; words, err = in.ReadCommand() {
				heard <- string(words[0])
				reply := "+OK\r\n"
				if string(words[0]) == "HELLO" {
					reply = "%2\r\n+max_request_bytes\r\n:9999\r\n+packing\r\n:" + strconv.Itoa(wire.Packing) + "\r\n"
				}
				_, _ = io.WriteString(far, reply)
			}
		}()
		return near, nil
	}
	b, err := client.Dial(t.Context(), "old/shop", client.Dialer(old))
	must(t, err)
	must(t, errorOf(b.Queue(t.Context(), "q")))
	must(t, b.Close())
	var got []string
	for len(heard) > 0 {
		got = append(got, <-heard)
	}
	if got := strings.Join(got, " "); got != "HELLO FL.PACKING HELLO FL.PACKING FL.QUEUE.OPEN" {
		t.Errorf("got %s", got)
	}
}

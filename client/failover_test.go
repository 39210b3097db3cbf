package client_test

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/client"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// twoWays starts a server with two addresses, as a leader has by way of its followers.
func twoWays(t *testing.T) (s *server, a, b *proxy, addresses string) {
	s, a = behindProxy(t)
	b = startProxy(t, s.addr)
	return s, a, b, a.addr + "," + b.addr
}

// refuser greets, and answers every other command with one error.
type refuser struct {
	addr    string
	refused atomic.Int64
}

func startRefuser(t *testing.T, refusal error, greets bool) *refuser {
	l := listen(t)
	r := &refuser{addr: l.Addr().String()}
	var running sync.WaitGroup
	serve := func(socket net.Conn) {
		defer socket.Close()
		in := wire.NewReader(socket, 1<<20)
		for words, err := in.ReadCommand(); err == nil; words, err = in.ReadCommand() {
			var w wire.Writer
			if greets && string(words[0]) == "HELLO" {
				w.Map(1)
				w.String("max_request_bytes")
				w.Int(1 << 20)
			} else {
				r.refused.Add(1)
				w.Error(refusal)
			}
			_, _ = socket.Write(w.Buf)
		}
	}
	running.Go(func() {
		for socket, err := l.Accept(); err == nil; socket, err = l.Accept() {
			running.Go(func() { serve(socket) })
		}
	})
	t.Cleanup(func() { l.Close(); running.Wait() })
	return r
}

func connect(t *testing.T, addresses string, options ...client.Option) api.Broker {
	b, err := client.Dial(t.Context(), addresses, options...)
	must(t, err)
	t.Cleanup(func() { b.Close() })
	return b
}

func TestDialPassesOverNodesThatAreDownLeaderlessOrSilent(t *testing.T) {
	_, down, up, _ := twoWays(t)
	down.target.Store(nil)
	leaderless := startRefuser(t, api.ErrUnavailable, false)
	silent := listen(t)
	defer silent.Close()
	began := time.Now()
	dial(t, strings.Join([]string{down.addr, leaderless.addr, silent.Addr().String(), up.addr}, ","))
	if took := time.Since(began); took > 3*time.Second {
		t.Errorf("it took %v", took)
	}
	if asked := leaderless.refused.Load(); asked != 1 {
		t.Errorf("the client did not keep to the node that works: it asked another %d times", asked)
	}

	_, err := client.Dial(t.Context(), down.addr+","+leaderless.addr)
	if !errors.Is(err, api.ErrUnavailable) || !strings.Contains(err.Error(), leaderless.addr+": it turns connections away") {
		t.Errorf("with no node that works: %v", err)
	}
}

func TestEachNodeIsCheckedByItsOwnName(t *testing.T) {
	borrowed := httptest.NewTLSServer(nil) // for its certificate, which is for example.com
	borrowed.Close()
	s := serve(t, tls.NewListener(listen(t), borrowed.TLS), broker.Options{Memory: true})
	options := []client.Option{
		client.TLS(borrowed.Client().Transport.(*http.Transport).TLSClientConfig),
		client.Dialer(func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, s.addr)
		}),
	}
	dial(t, "other.test,example.com", options...)
	if _, err := client.Dial(t.Context(), "other.test,another.test", options...); err == nil || !strings.Contains(err.Error(), "not another.test") {
		t.Fatal(err)
	}
}

func TestPublishesMoveToAnotherNodeOnceAndInOrder(t *testing.T) {
	s, a, _, addresses := twoWays(t)
	b, q := dial(t, addresses)
	running := publishers(t.Context(), b, 8, 400)
	eventually(t, "some are stored", func() bool { return s.info().Counts.Pending > 50 })
	a.target.Store(nil)
	a.cut()
	for _, done := range running {
		must(t, <-done)
	}
	expectCounts(t, q, 8, 400)
}

func TestSilentNodeLosesAllItsConnections(t *testing.T) {
	t.Parallel()
	s, a, _, addresses := twoWays(t)
	b, q := dial(t, addresses)
	sub, err := b.Subscribe(t.Context(), api.SubscribeConfig{Filters: []string{"live"}})
	must(t, err)
	pull := start(func() error { return errorOf(q.Pull(t.Context(), api.PullOptions{Wait: time.Hour})) })
	eventually(t, "the pull waits", func() bool { return s.info().Consumers == 1 })

	a.holdReplies(t)
	began := time.Now()
	must(t, errorOf(b.Publish(t.Context(), api.Message{Topic: "t/a"})))
	if took := time.Since(began); took > 3*time.Second {
		t.Errorf("the publish took %v", took)
	}
	if err := <-pull; !errors.Is(err, api.ErrOutcomeUnknown) || !strings.Contains(err.Error(), a.addr+" has gone silent") {
		t.Errorf("the pull got %v", err)
	}
	if counts := s.info().Counts; counts.Pending+counts.Active != 1 {
		t.Errorf("got %+v, want one message", counts)
	}
	heard := start(func() error { return errorOf(sub.Next(t.Context())) })
	eventually(t, "the subscription is back", func() bool { s.publish("live"); return len(heard) > 0 })
	must(t, <-heard)
}

func TestLongWaitIsNotTakenForSilence(t *testing.T) {
	t.Parallel()
	_, _, _, addresses := twoWays(t)
	_, q := dial(t, addresses)
	must(t, errorOf(q.Pull(t.Context(), api.PullOptions{Wait: 2 * time.Second})))
}

func TestCallsThatALeavingBrokerRefusesGoToTheNext(t *testing.T) {
	for _, refusal := range []error{api.ErrUnavailable, api.ErrOutcomeUnknown} {
		s, p := behindProxy(t)
		leaving := startRefuser(t, refusal, true)
		p.target.Store(&leaving.addr)
		b := connect(t, p.addr)
		create := start(func() error { return errorOf(b.CreateQueue(t.Context(), "new", api.QueueConfig{})) })
		eventually(t, "the change is refused", func() bool { return leaving.refused.Load() > 0 })
		running := publishers(t.Context(), b, 4, 20)
		eventually(t, "publishes are refused", func() bool { return leaving.refused.Load() > 8 })
		p.target.Store(&s.addr)
		for _, done := range running {
			must(t, <-done)
		}
		expectCounts(t, s.queue, 4, 20)
		// Only a change that is known not to have been made may be repeated.
		if err := <-create; errors.Is(err, api.ErrOutcomeUnknown) != errors.Is(refusal, api.ErrOutcomeUnknown) || errors.Is(err, api.ErrUnavailable) {
			t.Errorf("after %q, the change got %v", refusal, err)
		}
	}
}

func TestRefusalsThatLastKeepTheirMeaning(t *testing.T) {
	for _, pair := range [][2]error{{api.ErrUnavailable, api.ErrOutcomeUnknown}, {api.ErrOutcomeUnknown, api.ErrUnavailable}} {
		refusal, other := pair[0], pair[1]
		b := connect(t, startRefuser(t, refusal, true).addr, client.RetryFor(200*time.Millisecond))
		for _, err := range []error{errorOf(b.Publish(t.Context(), api.Message{Topic: "t/a"})), b.DeleteQueue(t.Context(), "q", api.DeleteQueueOptions{})} {
			// A publish may be given up just as a repeat is on its way.
			if !errors.Is(err, refusal) && !errors.Is(err, api.ErrOutcomeUnknown) || errors.Is(err, refusal) && errors.Is(err, other) {
				t.Errorf("after %q, a call got %v", refusal, err)
			}
		}
	}
}

func TestBusyBrokerIsNotAskedAgain(t *testing.T) {
	busy := startRefuser(t, budget.ErrExhausted, true)
	b := connect(t, busy.addr)
	for _, err := range []error{errorOf(b.Publish(t.Context(), api.Message{Topic: "t/a"})), b.DeleteQueue(t.Context(), "q", api.DeleteQueueOptions{})} {
		if !errors.Is(err, api.ErrUnavailable) {
			t.Errorf("got %v", err)
		}
	}
	if asked := busy.refused.Load(); asked != 2 {
		t.Errorf("it was asked %d times", asked)
	}
}

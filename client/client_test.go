package client_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/client"
	"github.com/fanlog/fanlog/internal/broker"
)

func TestDialChoosesTheNamespace(t *testing.T) {
	s := serve(t, listen(t), broker.Options{Memory: true})
	b, err := client.Dial(t.Context(), "fanlog://u:p@"+s.addr+"/shop")
	must(t, err)
	defer b.Close()
	must(t, errorOf(b.CreateQueue(t.Context(), "mine", api.QueueConfig{})))
	must(t, errorOf(s.local.Namespace("shop").Queue(t.Context(), "mine")))
	other := b.Namespace(api.DefaultNamespace)
	must(t, other.Close())
	must(t, errorOf(other.Queue(t.Context(), "q")))
}

func TestDialErrorNeverHasThePassword(t *testing.T) {
	l := listen(t)
	defer l.Close()
	parrot := start(func() error {
		socket, err := l.Accept()
		if err != nil {
			return err
		}
		defer socket.Close()
		heard := make([]byte, 1024)
		n, _ := socket.Read(heard)
		return errorOf(fmt.Fprintf(socket, "-ERR unknown command %q\r\n", heard[:n]))
	})
	_, err := client.Dial(t.Context(), "fanlog://u:s3cret@"+l.Addr().String())
	must(t, <-parrot)
	if !errors.Is(err, api.ErrUnavailable) || strings.Contains(err.Error(), "s3cret") || !strings.Contains(err.Error(), "check the port") {
		t.Fatal(err)
	}
}

func TestRetryTimeIsBounded(t *testing.T) {
	s := serve(t, listen(t), broker.Options{Memory: true})
	if _, err := client.Dial(t.Context(), s.addr, client.RetryFor(2*time.Minute)); !errors.Is(err, api.ErrInvalid) {
		t.Fatal(err)
	}
}

func TestTLSCarriesCallsAndTheirCancellation(t *testing.T) {
	borrowed := httptest.NewTLSServer(nil) // for its certificate
	borrowed.Close()
	trust := borrowed.Client().Transport.(*http.Transport).TLSClientConfig
	s := serve(t, tls.NewListener(listen(t), borrowed.TLS), broker.Options{Memory: true})
	b, q := dial(t, s.addr, client.TLS(trust))
	must(t, errorOf(b.Publish(t.Context(), api.Message{Topic: "t/a"})))
	if got, err := q.Pull(t.Context(), api.PullOptions{Wait: time.Hour}); err != nil || len(got) != 1 {
		t.Fatalf("got %+v, %v", got, err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := q.Pull(ctx, api.PullOptions{Wait: time.Hour}); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatal(err)
	}
	dial(t, s.addr, client.TLS(trust), client.Dialer(new(net.Dialer).DialContext))
	if _, err := client.Dial(t.Context(), s.addr, client.TLS(&tls.Config{})); !errors.Is(err, api.ErrUnavailable) {
		t.Fatalf("with a certificate that is not trusted: %v", err)
	}
	if _, err := client.Dial(t.Context(), s.addr); !errors.Is(err, api.ErrUnavailable) {
		t.Fatalf("without TLS: %v", err)
	}
}

func TestCloseEndsWaitsAndRefusesLaterCalls(t *testing.T) {
	s := serve(t, listen(t), broker.Options{Memory: true})
	b, q := dial(t, s.addr)
	sub, err := b.Subscribe(t.Context(), api.SubscribeConfig{Filters: []string{"live"}})
	must(t, err)
	ctx := t.Context()
	pull := start(func() error { return errorOf(q.Pull(ctx, api.PullOptions{Wait: time.Hour})) })
	eventually(t, "the pull waits", func() bool { return s.info().Consumers == 1 })
	must(t, b.Close())
	must(t, b.Close())
	for i, err := range []error{
		<-pull, errorOf(sub.Next(ctx)), errorOf(b.Publish(ctx, api.Message{Topic: "t/a"})), errorOf(q.Info(ctx)),
		errorOf(q.Pull(ctx, api.PullOptions{Streaming: true})), errorOf(b.Subscribe(ctx, api.SubscribeConfig{})),
	} {
		if !errors.Is(err, api.ErrClosed) || api.IsTransient(err) {
			t.Errorf("call %d got %v", i, err)
		}
	}
}

func TestReadIsTriedAgainAfterABreak(t *testing.T) {
	_, p := behindProxy(t)
	_, q := dial(t, p.addr)
	for range 20 {
		p.cut()
		must(t, errorOf(q.Info(t.Context())))
	}
}

func TestAlterRunsAgainAfterAConflict(t *testing.T) {
	s := serve(t, listen(t), broker.Options{Memory: true})
	_, q := dial(t, s.addr)
	runs := 0
	must(t, q.Alter(t.Context(), func(c *api.QueueConfig) error {
		c.Filters[0] = "u/#"
		runs++
		if runs > 1 {
			return nil
		}
		return s.queue.Alter(t.Context(), func(c *api.QueueConfig) error { c.MaxActive = 5; return nil })
	}))
	if config := s.info().Config; runs != 2 || config.MaxActive != 5 || config.Filters[0] != "u/#" {
		t.Fatalf("after %d runs: %+v", runs, config)
	}
}

func TestTextThatJSONWouldChangeIsRefused(t *testing.T) {
	s := serve(t, listen(t), broker.Options{Memory: true})
	b, _ := dial(t, s.addr)
	if _, err := b.CreateQueue(t.Context(), "bad", api.QueueConfig{Filters: []string{"a\\\xff"}}); !errors.Is(err, api.ErrInvalid) {
		t.Errorf("got %v", err)
	}
	must(t, errorOf(b.CreateQueue(t.Context(), "good", api.QueueConfig{Filters: []string{`\ufffd`, "\ufffd"}})))
}

func TestConnectLaterWaitsForTheBrokerAndLearnsItsLimit(t *testing.T) {
	s := serve(t, listen(t), broker.Options{Memory: true, Limits: api.Limits{RequestBytes: 1 << 20, ValueBytes: 1 << 20}})
	p := startProxy(t, s.addr)
	p.target.Store(nil)
	b, err := client.Dial(t.Context(), p.addr, client.ConnectLater())
	must(t, err)
	defer b.Close()
	large := start(func() error {
		return errorOf(b.Publish(t.Context(), api.Message{Topic: "t/a", Value: make([]byte, 2<<20)}))
	})
	small := start(func() error { return errorOf(b.Publish(t.Context(), api.Message{Topic: "t/a"})) })
	read := start(func() error { return errorOf(b.Queue(t.Context(), "q")) })
	p.target.Store(&s.addr)
	must(t, errors.Join(<-small, <-read))
	if err := <-large; !errors.Is(err, api.ErrTooLarge) {
		t.Fatal(err)
	}
}

package resp

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/socket"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience is how long a test waits for what should come at once.
const patience = 20 * time.Second

// door is a running server with the queue "q", which attracts "t/#".
type door struct {
	*Server
	t     testing.TB
	addr  string
	api   api.Broker
	queue api.Queue
}

func openDoor(t testing.TB) *door { return openDoorWith(t, broker.Options{Memory: true}) }

func openDoorWith(t testing.TB, options broker.Options) *door {
	t.Helper()
	b, err := broker.Open(options)
	must(t, err)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	d := &door{Server: New(b, Options{}), t: t, addr: l.Addr().String(), api: b.Namespace(api.DefaultNamespace)}
	served := make(chan error, 1)
	go func() { served <- d.Serve(lendingListener{l}) }()
	t.Cleanup(func() {
		must(t, d.Shutdown(context.Background()))
		must(t, <-served)
		defer func() { must(t, b.Close()) }()
		eventually(t, "all memory is given back", func() bool { return b.Buffers().Used() == 0 })
	})
	d.queue, err = d.api.CreateQueue(t.Context(), "q", api.QueueConfig{Filters: []string{"t/#"}})
	must(t, err)
	return d
}

// lendingListener accepts connections as the server's listeners do.
type lendingListener struct{ net.Listener }

func (l lendingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return socket.Wrap(conn), err
}

func (d *door) info() api.QueueInfo {
	info, err := d.queue.Info(d.t.Context())
	must(d.t, err)
	return info
}

func (d *door) connections() int64 {
	d.conns.Lock()
	defer d.conns.Unlock()
	return d.conns.open
}

// peer is a bare connection to the door.
type peer struct {
	*net.TCPConn
	t  testing.TB
	in *wire.Reader
}

func (d *door) connect() *peer {
	conn, err := net.Dial("tcp", d.addr)
	must(d.t, err)
	must(d.t, conn.SetDeadline(time.Now().Add(patience)))
	d.t.Cleanup(func() { conn.Close() })
	return &peer{conn.(*net.TCPConn), d.t, wire.NewReader(conn, 1<<30)}
}

func frame(words ...string) string {
	var w wire.Writer
	w.Strings(words...)
	return string(w.Buf)
}

func (p *peer) send(bytes string) {
	p.t.Helper()
	_, err := io.WriteString(p, bytes)
	must(p.t, err)
}

func (p *peer) reply() wire.Reply {
	p.t.Helper()
	reply, err := p.in.ReadReply()
	must(p.t, err)
	return reply
}

func (p *peer) do(words ...string) wire.Reply {
	p.t.Helper()
	p.send(frame(words...))
	return p.reply()
}

func (p *peer) expectEnd() {
	p.t.Helper()
	if reply, err := p.in.ReadReply(); !errors.Is(err, io.EOF) {
		p.t.Fatalf("got %q, %v; want the end of the stream", reply.Bytes, err)
	}
}

// stall asks for replies without reading them, until the door reads no more.
// It returns how many bytes it took.
func (p *peer) stall() (sent int) {
	echo := []byte(frame("ECHO", string(make([]byte, 64<<10))))
	for sent < 16*outboxBytes {
		must(p.t, p.SetWriteDeadline(time.Now().Add(300*time.Millisecond)))
		n, err := p.Write(echo)
		sent += n
		if errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
		must(p.t, err)
	}
	return sent
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually polls, as sockets cannot be waited for under testing/synctest.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("it never came about that %s", what)
		}
	}
}

func TestShutdownAnswersWhatWasReadAndKeepsLeases(t *testing.T) {
	d := openDoor(t)
	worker, waiter := d.connect(), d.connect()
	must(t, worker.do("FL.PUBLISH", "default", packMessages("t/a", "1")).Err())
	must(t, worker.do("FL.TIE", "default", "q", "w").Err())
	must(t, worker.do("FL.PULL", "default", "q", `{"consumer":"w"}`).Err())
	waiter.send(frame("FL.PULL", "default", "q", `{"wait":"1h"}`) + frame("FL.PUBLISH", "default", packMessages("t/a", "2")))
	eventually(t, "the pull waits", func() bool { return d.info().Consumers == 2 })

	must(t, d.Shutdown(t.Context()))
	if err := waiter.reply().Err(); !errors.Is(err, api.ErrUnavailable) {
		t.Errorf("the waiting pull got %v", err)
	}
	must(t, waiter.reply().Err())
	waiter.expectEnd()
	worker.expectEnd()
	if counts := d.info().Counts; counts.Active != 1 || counts.Pending != 1 {
		t.Errorf("got %+v, want one active and one pending", counts)
	}
}

func TestShutdownCutsOffAStalledClientWhenItsTimeIsUp(t *testing.T) {
	d := openDoor(t)
	d.connect().stall()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if err := d.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) || d.connections() != 0 {
		t.Fatalf("got %v with %d connections left", err, d.connections())
	}
}

func TestServeAfterShutdownClosesItsListener(t *testing.T) {
	d := openDoor(t)
	must(t, d.Shutdown(t.Context()))
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, d.Serve(l))
	if _, err := l.Accept(); !errors.Is(err, net.ErrClosed) {
		t.Fatal(err)
	}
}

func TestClientsThatVanishLeaveNothingBehind(t *testing.T) {
	d := openDoor(t)
	var peers []*peer
	for range 200 {
		p := d.connect()
		must(t, p.do("FL.SUBSCRIBE", "default", `{"filters":["live"]}`).Err())
		p.send(frame("FL.PUBLISH", "default", packMessages("t/a", "x")) + frame("FL.RECEIVE", "1h") + "*3\r\n$2")
		peers = append(peers, p)
	}
	for _, p := range peers {
		must(t, p.SetLinger(0))
		p.Close()
	}
	eventually(t, "all connections end", func() bool { return d.connections() == 0 })
	if result, err := d.api.Publish(t.Context(), api.Message{Topic: "live"}); err != nil || result.Subscribers != 0 {
		t.Fatalf("got %+v, %v", result, err)
	}
}

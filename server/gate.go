package server

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/base/socket"
	"github.com/fanlog/fanlog/internal/door/httpapi"
	"github.com/fanlog/fanlog/internal/door/metrics"
	"github.com/fanlog/fanlog/internal/rules/access"
)

const (
	// A client has stallTime to take each stallBytes that are written to it.
	stallTime  = time.Minute
	stallBytes = 256 << 10
)

// gate holds all doors together to the limits on connections and open files, and cuts
// off the clients that have stopped reading.
type gate struct {
	limit   int64 // set before the first Accept
	sockets *socketBudget
	logger  *slog.Logger

	open     atomic.Int64
	warnedAt atomic.Int64 // Unix seconds
}

// watch puts a listener behind the gate. Refusal, unless it is nil, tells a client
// that is turned away the reason, in the door's protocol.
func (g *gate) watch(l net.Listener, meter *metrics.Door, refusal func(client io.ReadWriter, reason string)) net.Listener {
	if l == nil {
		return nil
	}
	return &gatedListener{l, g, meter, refusal}
}

type gatedListener struct {
	net.Listener
	gate    *gate
	meter   *metrics.Door
	refusal func(client io.ReadWriter, reason string)
}

func (l *gatedListener) Accept() (net.Conn, error) {
	for g := l.gate; ; {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		var reason string
		switch {
		case g.open.Add(1) > g.limit:
			reason = fmt.Sprintf("the server has its limit of %s: close some, or raise limits.connections", plural.Count(g.limit, "connection"))
		case !g.sockets.take(g.sockets.forClients):
			reason = g.sockets.refusal().Error()
		default:
			l.meter.Accepted.Add(1)
			l.meter.Open.Add(1)
			return &gatedConn{socketConn: socketConn{g.sockets.hold(conn)}, gate: g, meter: l.meter}, nil
		}
		l.meter.Refused.Add(1)
		g.open.Add(-1)
		l.turnAway(conn, reason)
	}
}

// warn logs at most one refusal a minute.
func (g *gate) warn(remote, reason string) {
	now, last := time.Now().Unix(), g.warnedAt.Load()
	if now-last >= 60 && g.warnedAt.CompareAndSwap(last, now) {
		g.logger.Warn("turning clients away", "remote", remote, "reason", reason)
	}
}

func (l *gatedListener) turnAway(conn net.Conn, reason string) {
	defer conn.Close()
	l.gate.warn(conn.RemoteAddr().String(), reason)
	// A new socket has room for a line, and a request comes with it, so this barely holds up the next client.
	if l.refusal != nil && conn.SetReadDeadline(time.Now().Add(10*time.Millisecond)) == nil && conn.SetWriteDeadline(time.Now().Add(partingTime)) == nil {
		l.refusal(conn, reason)
	}
}

// refusals has the doors whose clients can be told anything before they speak.
// A client that cannot be written to is hung up on all the same.
var refusals = map[string]func(client io.ReadWriter, reason string){
	"resp": func(client io.ReadWriter, reason string) { _, _ = fmt.Fprintf(client, "-UNAVAILABLE %s\r\n", reason) },
	"http": func(client io.ReadWriter, reason string) {
		// A browser's EventSource tries again after a hang-up, but never after a 503.
		request, err := http.ReadRequest(bufio.NewReader(io.LimitReader(client, access.LoginBytes)))
		if err == nil && httpapi.IsEventSource(request) {
			return
		}
		body := fmt.Sprintf(`{"title":"Service Unavailable","status":503,"code":"unavailable","detail":%q}`+"\n", reason)
		_, _ = fmt.Fprintf(client, "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Type: application/problem+json\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
	},
}

type gatedConn struct {
	socketConn
	gate   *gate
	meter  *metrics.Door
	closed atomic.Bool

	writing sync.Mutex
	// stall is a timer and not a deadline, because those belong to the door.
	stall *time.Timer
}

func (c *gatedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.meter.ReceivedBytes.Add(int64(n))
	return n, err
}

func (c *gatedConn) Write(p []byte) (written int, err error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.stall == nil {
		c.stall = time.AfterFunc(stallTime, c.cutOff)
	}
	defer c.stall.Stop()
	for written < len(p) && err == nil {
		c.stall.Reset(stallTime)
		var n int
		n, err = c.Conn.Write(p[written:min(written+stallBytes, len(p))])
		written += n
		c.meter.SentBytes.Add(int64(n))
	}
	return written, err
}

func (c *gatedConn) Lend() (*socket.Loan, error) {
	loan, err := c.socketConn.Lend()
	if err == nil {
		loan.Received, loan.Sent = &c.meter.ReceivedBytes, &c.meter.SentBytes
	}
	return loan, err
}

func (c *gatedConn) cutOff() {
	c.gate.logger.Info("cutting off a client that has stopped reading", "client", c.RemoteAddr())
	c.Close()
}

func (c *gatedConn) Close() error {
	if !c.closed.Swap(true) {
		c.gate.open.Add(-1)
		c.meter.Open.Add(-1)
	}
	return c.Conn.Close()
}

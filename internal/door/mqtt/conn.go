package mqtt

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/mqttsession"
	"github.com/fanlog/fanlog/internal/delivery/live"
	"github.com/fanlog/fanlog/internal/door/handover"
	"github.com/fanlog/fanlog/internal/door/mqtt/packet"
	"github.com/fanlog/fanlog/internal/rules/access"
)

const (
	// A connection that is told to end still reads what has arrived, which may be
	// acknowledgements and a DISCONNECT: so many times, each until it is quiet.
	lastReads = 4
	quietTime = 10 * time.Millisecond
	// drainTime is how long it then has to take what it is sent.
	drainTime = time.Second
	// lingerTime bounds how long a client may still send after that, and
	// lingerPause how long it may pause. It may have thousands of packets to answer
	// before it comes to the DISCONNECT.
	lingerTime  = 5 * time.Second
	lingerPause = 100 * time.Millisecond
)

// conn is one client's connection.
type conn struct {
	server *Server
	socket net.Conn
	ending atomic.Pointer[error] // why it has been told to end
	holder budget.Holder
	gone   chan struct{} // closed once it has let go of its session

	// These are set by the CONNECT, before any feed starts.
	peer      packet.Peer
	clientID  string
	namespace string
	remote    string
	// bridge reports another broker, which has no subscription options to ask that it
	// not be sent its own messages, and that RETAIN be passed on.
	bridge      bool
	session     *broker.Session
	client      *mqttsession.Client
	mqttSession *mqttsession.Session // nil unless the session is stored

	// The reading goroutine owns these.
	in        input
	calls     context.Context
	request   *budget.Request // of calls
	reads     int             // since it was told to end
	accepted  bool
	departure *handover.Departure // nil unless it goes on to another shard
	seat      broker.Seat
	reassured time.Time     // when it was last sent a PINGRESP for being held back
	keepAlive time.Duration // with its grace; zero for none
	watchdog  *time.Timer
	expiry    time.Duration
	will      *mqttsession.Will
	inbound
	subscriptions map[string]*subscription
	buffer        *live.Buffer // nil until a session that is not stored subscribes
	feeding       context.Context
	stopFeeding   context.CancelFunc
	feeds         sync.WaitGroup

	mu sync.Mutex
	// changed is told when a write ends, the window opens or a feed is stopped.
	changed sync.Cond
	out     output
	window  window
	table   table
	offers  []*offer
	offered chan struct{} // holds one token, for the feed of the buffer
}

func newConn(s *Server, socket net.Conn) *conn {
	c := &conn{server: s, socket: socket, gone: make(chan struct{})}
	c.changed.L = &c.mu
	c.holder.Evict = func() {
		c.end(packet.QuotaExceeded.Withf("%v", budget.ErrEvicted))
		_ = c.socket.SetWriteDeadline(time.Now()) // fails only once closed
	}
	c.in.account.Pool, c.in.account.Holder = s.broker.Buffers(), &c.holder
	c.out.account.Pool, c.out.account.Holder = s.broker.Buffers(), &c.holder
	c.calls, c.request = c.withRequest(s.Alive)
	c.feeding, c.stopFeeding = context.WithCancel(context.Background())
	return c
}

// ctx is the context of the reading goroutine's calls, which soon end by themselves.
func (c *conn) ctx() context.Context { return c.calls }

// withRequest returns a context whose calls are charged to the client, for one goroutine.
func (c *conn) withRequest(ctx context.Context) (context.Context, *budget.Request) {
	request := c.server.broker.Buffers().NewRequest(&c.holder)
	return budget.With(ctx, request), request
}

var (
	errShuttingDown = packet.ShuttingDown.Withf("the broker is shutting down: connect again")
	errSilent       = packet.KeepAliveTimeout.Withf("nothing has come from the client in time")
	// errDisconnected ends a connection whose client has sent DISCONNECT.
	errDisconnected = errors.New("the client has disconnected")
)

// serveClient returns when the connection has ended, whichever shard serves it.
func (s *Server) serveClient(socket net.Conn, from origin) {
	if rest := newConn(s, socket).serve(from); rest != nil {
		rest()
	}
}

// serve returns the rest of the service if the client is handed over.
func (c *conn) serve(from origin) (rest func()) {
	defer context.AfterFunc(c.server.Serving, func() { c.end(errShuttingDown) })()
	c.watchdog = time.AfterFunc(access.LoginTime, func() { c.end(errSilent) })
	c.remote = from.remote
	leave, err := c.connect(from)
	if errors.Is(err, errHandedOver) {
		return c.passOn()
	}
	for err == nil {
		err = c.readPacket()
	}
	c.watchdog.Stop()
	// What came before a fault is still answered.
	if failure := c.commit(); failure != nil && !errors.Is(err, errDisconnected) {
		err = failure
	}
	c.end(err)
	c.stopFeeds()
	if fault := c.faultOf(err); fault != nil {
		c.logEnd(fault)
		c.refuse(fault)
	}
	c.mu.Lock()
	c.flush()
	c.mu.Unlock()
	c.closeSession()
	leave()
	c.seat.Leave()
	c.server.release(c)
	c.freeMemory()
	c.server.Linger(c.socket, lingerPause, lingerTime)
	return nil
}

// freeMemory gives back all that the connection holds. No feed may be running.
func (c *conn) freeMemory() {
	recycleInput(c.in.buf)
	c.in.buf, c.offers = nil, nil
	c.server.broker.Buffers().CloseHolder(&c.holder)
}

// logEnd leaves out of the operator's sight what happens to healthy clients too.
func (c *conn) logEnd(fault *packet.Fault) {
	switch {
	case !c.accepted:
		c.server.Clients.Refused(c.remote, c.clientID, fault)
	case fault.Reason == packet.ShuttingDown || fault.Reason == packet.KeepAliveTimeout:
		c.server.Logger.Debug("closed a connection", "door", "MQTT", "remote", c.remote, "client", c.clientID, "cause", fault)
	default:
		c.server.Clients.Closed(c.remote, c.clientID, fault)
	}
}

// end tells the connection to end. It is safe at any time, and does not block.
func (c *conn) end(why error) {
	if c.ending.CompareAndSwap(nil, &why) {
		// These fail only once the socket is closed.
		_ = c.socket.SetReadDeadline(time.Unix(1, 0))
		_ = c.socket.SetWriteDeadline(time.Now().Add(drainTime))
	}
}

// refuse tells the client why its connection ends, if its version can.
func (c *conn) refuse(fault *packet.Fault) {
	var last []byte
	if c.accepted {
		last = c.peer.AppendDisconnect(nil, fault)
	} else if c.peer.Version != 0 {
		last = c.peer.AppendRefusal(nil, fault)
	}
	if len(last) <= c.peer.MaxSize {
		c.reply(func(dst []byte) []byte { return append(dst, last...) })
	}
}

func (c *conn) readPacket() error {
	f, err := c.nextFrame(c.server.maxPacket)
	if err != nil {
		return err
	}
	switch f.Type {
	case packet.TypePublish:
		return c.publish(f)
	case packet.TypePuback, packet.TypePubrec, packet.TypePubrel, packet.TypePubcomp:
		return c.acknowledge(f)
	}
	if err := c.commit(); err != nil {
		return err
	}
	switch f.Type {
	case packet.TypeSubscribe, packet.TypeUnsubscribe:
		return c.subscribe(f)
	case packet.TypePingreq:
		return c.ping(f)
	case packet.TypeDisconnect:
		return c.disconnect(f)
	case 0:
		return packet.Malformed.Withf("the packet has type 0, which is reserved")
	}
	return packet.ProtocolError.Withf("a client that is connected cannot send %v", f.Type)
}

// nextFrame returns a frame, whose memory is good until the next commit. Before
// it waits for more bytes, it commits and answers the frames before.
func (c *conn) nextFrame(limit int) (packet.Frame, error) {
	for {
		f, missing, err := c.in.cut(limit)
		if err != nil || missing == 0 {
			return f, err
		}
		if err := c.commit(); err != nil {
			return f, err
		}
		// Time that the broker takes does not count against the client.
		if c.keepAlive > 0 {
			c.watchdog.Reset(c.keepAlive)
		}
		c.post()
		err = c.in.fill(c, missing)
		if c.keepAlive > 0 {
			c.watchdog.Stop()
		}
		if err != nil {
			return f, err
		}
	}
}

// Read reads the socket. Its error is why the connection ends.
func (c *conn) Read(p []byte) (int, error) {
	for {
		why := c.ending.Load()
		if why != nil {
			c.reads++
			if c.reads > lastReads || c.socket.SetReadDeadline(time.Now().Add(quietTime)) != nil {
				return 0, *why
			}
		}
		switch n, err := c.readSocket(p); {
		case n > 0:
			return n, nil
		case why != nil:
			return 0, *why
		case err != nil && !errors.Is(err, os.ErrDeadlineExceeded):
			return 0, errors.Join(errBroken, err)
		}
	}
}

func (c *conn) readSocket(p []byte) (int, error) {
	if c.in.to > 0 { // part of a packet has come
		return c.holder.Read(c.socket, p)
	}
	c.holder.NextRequest()
	return c.socket.Read(p)
}

// ping also frees what a burst has left, since it comes from a client at rest.
func (c *conn) ping(f packet.Frame) error {
	if err := packet.ParsePingreq(c.peer.Version, f); err != nil {
		return err
	}
	c.in.want = 0
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.window.inflight) == 0 {
		c.window.inflight = nil
	}
	c.out.add(packet.AppendPingresp(c.out.bytes()))
	return nil
}

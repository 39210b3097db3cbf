package resp

import (
	"context"
	"math"
	"net"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

const maxReply = math.MaxInt32 / 2

// upstream is one client's connection to the door of another shard. The client's goroutine
// writes commands to it, its own goroutine queues the replies, and the outbox's takes them.
type upstream struct {
	shard  broker.ShardID
	socket net.Conn

	mu      sync.Mutex
	changed sync.Cond
	// These count commands. Always: taken <= expected, and answered <= written <= expected.
	expected, written, answered, taken int64
	replies                            [][]byte // answered and not taken
	held                               int64    // what those weigh
	account                            budget.Account
	refused                            bool // the last reply was an error

	// The client has state at the other door if it has published in order or tied a consumer, or while it is subscribed.
	lasting, subscribed bool
	closing             bool // this side has written its last
	ended               bool // no more replies will come
}

// replyWeight is about what a queued reply holds beyond its bytes.
const replyWeight = 32

// startUpstream calls lost if the client's state at the other door is.
func (c *conn) startUpstream(shard broker.ShardID, socket net.Conn, lost func()) *upstream {
	u := &upstream{shard: shard, socket: socket}
	u.changed.L = &u.mu
	in := wire.NewReader(socket, maxReply)
	in.Account.Pool, in.Account.Holder = c.server.broker.Buffers(), c.out.Holder()
	u.account.Pool, u.account.Holder = in.Account.Pool, in.Account.Holder
	c.readers.Go(func() {
		defer in.Account.Close()
		defer socket.Close()
		defer context.AfterFunc(c.server.Alive, func() { socket.Close() })()
		defer context.AfterFunc(c.serving, u.hurry)()
		for {
			frame, err := in.ReadFrame()
			if err != nil || !u.queue(frame) {
				break
			}
		}
		if u.end() {
			lost()
		}
	})
	return u
}

// hurry gives up on the other door unless it is done soon.
func (u *upstream) hurry() {
	_ = u.socket.SetDeadline(time.Now().Add(drainTime)) // fails only once closed
}

// queue keeps a reply, and reports whether more can follow. It blocks while the client is too far behind.
func (u *upstream) queue(frame []byte) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.answered == u.written {
		return u.closing // and then this answers QUIT
	}
	weight := int64(len(frame) + replyWeight)
	for u.held > 0 && (u.held+weight > outboxBytes || !u.account.Cover(u.held+weight)) {
		u.changed.Wait()
	}
	if !u.account.Hold(u.held + weight) {
		return false
	}
	u.replies, u.held = append(u.replies, append([]byte(nil), frame...)), u.held+weight
	u.answered++
	u.refused = wire.Kind(frame[0]) == wire.KindError
	u.changed.Broadcast()
	return true
}

// end reports whether the client has lost state that it did not give up.
func (u *upstream) end() (lost bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.ended = true
	u.changed.Broadcast()
	return !u.closing && (u.lasting || u.subscribed)
}

// expect counts one more command, unless the upstream takes none. It then tells whether another may take its place.
func (u *upstream) expect(lasting bool) (counted, replaceable bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.ended || u.closing {
		return false, !u.lasting && !u.subscribed
	}
	u.expected++
	u.lasting = u.lasting || lasting
	return true, false
}

// setSubscribed reports whether the upstream is still open.
func (u *upstream) setSubscribed(subscribed bool) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.subscribed = subscribed
	return !u.ended
}

// write sends all the commands that have been counted since the last time.
func (u *upstream) write(commands []byte) {
	u.mu.Lock()
	ended := u.ended
	if !ended {
		u.written = u.expected
	}
	u.mu.Unlock()
	if ended {
		return
	}
	if _, err := u.socket.Write(commands); err != nil {
		u.hurry() // replies may still be on their way
	}
}

// closeWrite also ends a command that waits. If this door is stopping, the other is told so
// with a QUIT, and lets the client's consumers keep their leases.
func (u *upstream) closeWrite(stopping bool) {
	u.mu.Lock()
	over := u.closing || u.ended
	u.closing = true
	u.mu.Unlock()
	if over {
		return
	}
	u.hurry()
	if stopping {
		_, _ = u.socket.Write([]byte("QUIT\r\n")) // at worst, the consumers leave
	}
	if socket, ok := u.socket.(interface{ CloseWrite() error }); !ok || socket.CloseWrite() != nil {
		u.socket.Close()
	}
}

// await returns once all that was written has been answered, or cannot be, and reports whether the last succeeded.
func (u *upstream) await() (succeeded bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for u.answered < u.written && !u.ended {
		u.changed.Wait()
	}
	return u.answered == u.expected && !u.refused
}

// ready reports whether take would return at once.
func (u *upstream) ready() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return len(u.replies) > 0 || u.ended
}

// take waits for the reply to the next command. Changes says whether that could have changed anything.
func (u *upstream) take(changes bool) ([]byte, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for len(u.replies) == 0 && !u.ended {
		u.changed.Wait()
	}
	u.taken++
	switch {
	case len(u.replies) > 0:
	case changes && u.taken <= u.written:
		return nil, api.ErrOutcomeUnknown.Withf("the leader of shard %d did not confirm the change, which may or may not have been made: check, or send it again if that is safe", u.shard)
	default:
		return nil, errUpstreamEnded(u.shard)
	}
	reply := u.replies[0]
	u.replies[0], u.replies = nil, u.replies[1:]
	u.held -= int64(len(reply) + replyWeight)
	if u.held == 0 {
		u.replies = nil
	}
	u.account.Shrink(u.held)
	u.changed.Broadcast()
	return reply, nil
}

func errUpstreamEnded(shard broker.ShardID) error {
	return api.ErrUnavailable.Withf("the connection to the leader of shard %d has ended: try again", shard)
}

package resp

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/base/socket"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

const (
	// roundBytes bounds the commands of one round.
	roundBytes = 128 << 10
	// loopBytes is for those, their messages and their blocks. It is charged at the start, so that no round waits for memory.
	loopBytes = 4 * roundBytes
	// idleRound is the longest that a round waits for its first command, and so that a loop overlooks those who join or leave.
	idleRound = 2 * time.Millisecond
	// A loop ends after thinRounds in a row of fewer than leastMerged publishes.
	thinRounds, leastMerged = 32, 4
	// silentRounds is how long a member may send nothing.
	silentRounds = 256
	// After a slowCommit, a round waits for more commands than its first, for up to maxPatience.
	slowCommit, maxPatience = 2 * time.Millisecond, 10 * time.Millisecond
)

// eventLoop serves the lone publishes of many connections to one namespace. In each round it reads all that
// have come, proposes them as one operation, waits for that, and writes the replies. Two goroutines for each
// connection and an operation for each message take twice the time (the row "publish-64" of bench).
//
// It waits for no client, and for nothing that its members would not each wait for. It also refuses nothing: it releases a
// member that sends anything else, or whose publish cannot be merged, with the bytes that it has read.
type eventLoop struct {
	server    *Server
	namespace string

	// These are under the lock of the server's loops. Size counts those who are joining too.
	joining []*member
	size    int

	members []*member
	// loans has that of each member, or nil once it has been read in this round.
	loans  []*socket.Loan
	poller socket.Poller
	parser wire.Reader
	merger *broker.Merger

	// These are of the round.
	number  int
	input   []byte
	taken   []*member
	scratch scratch
	reply   wire.Writer

	// patience is how long a round waits for more commands after its first.
	patience, lastCommit time.Duration
}

// member is a connection that is lent to a loop, which owns its fields until released is closed.
type member struct {
	conn     *conn
	loan     *socket.Loan
	leaving  atomic.Bool
	released chan struct{}

	heard   int // in that round
	publish lonePublish
	// unread is the bytes that have been read and not run, and unsent those of a reply that the socket has not taken.
	unread, unsent []byte
	isDone         bool
}

// run returns once it has released all members, whose connections a shutdown waits for.
func (l *eventLoop) run() {
	defer l.disband()
	account := budget.Account{Pool: l.server.broker.Buffers()}
	defer account.Close()
	if !account.Cover(loopBytes) {
		return
	}
	l.input = make([]byte, 0, roundBytes)
	ctx := l.server.Alive
	for thin := 0; thin < thinRounds && l.changeMembers(); l.number++ {
		l.collect(ctx)
		thin++
		if len(l.taken) >= leastMerged {
			thin = 0
		}
		l.publish(ctx)
	}
}

// changeMembers releases those who are done and takes in those who are joining. It reports whether there are any.
func (l *eventLoop) changeMembers() bool {
	l.members = slices.DeleteFunc(l.members, func(m *member) bool {
		goes := m.isDone || m.leaving.Load() || l.number-m.heard > silentRounds
		if goes {
			m.release()
		}
		return goes
	})
	l.server.loops.mu.Lock()
	defer l.server.loops.mu.Unlock()
	for _, m := range l.joining {
		m.heard = l.number
	}
	l.members, l.joining = append(l.members, l.joining...), nil
	l.size = len(l.members)
	return l.size > 0
}

func (l *eventLoop) disband() {
	ls := &l.server.loops
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.running = slices.DeleteFunc(ls.running, func(other *eventLoop) bool { return other == l })
	for _, m := range slices.Concat(l.members, l.joining) {
		m.release()
	}
}

func (m *member) release() {
	m.publish = lonePublish{} // which points into the loop's memory
	close(m.released)
}

// collect reads the round's commands. On a slow disk, those who have just been answered are given a moment
// to send their next, or they would fall into two groups that take turns at it.
func (l *eventLoop) collect(ctx context.Context) {
	l.loans, l.input, l.taken = l.loans[:0], l.input[:0], l.taken[:0]
	expected := 0
	for _, m := range l.members {
		l.loans = append(l.loans, m.loan)
		if l.number-m.heard <= 2 {
			expected++
		}
	}
	if !l.readReady(ctx, idleRound) {
		return
	}
	for began := time.Now(); len(l.taken) < expected; {
		if !l.readReady(ctx, max(l.patience-time.Since(began), 0)) {
			return
		}
	}
}

// readReady reads each member that has sent something, or does within the timeout. It reports whether there were any, and is room for more.
func (l *eventLoop) readReady(ctx context.Context, timeout time.Duration) bool {
	ready := l.poller.Wait(l.loans, timeout)
	for _, place := range ready {
		room := l.input[len(l.input):cap(l.input)]
		if len(room) < loneBytes {
			return false
		}
		m := l.members[place]
		m.heard, l.loans[place] = l.number, nil
		m.unread = room[:m.loan.Read(room[:loneBytes])]
		if l.take(ctx, m) {
			l.input, l.taken = l.input[:len(l.input)+len(m.unread)], append(l.taken, m)
		} else {
			m.turnBack()
		}
	}
	return len(ready) > 0
}

// take reports whether what a member has sent is a lone publish, which it has given to the merger.
func (l *eventLoop) take(ctx context.Context, m *member) bool {
	words, ok := l.parser.ParseCommand(m.unread)
	if !ok {
		return false
	}
	m.publish, ok = m.conn.parseLone(ctx, words, l.namespace, &l.scratch)
	return ok && l.merger.Add(m.conn.session, m.publish.message, m.publish.request)
}

// turnBack leaves what a member has sent to its connection.
func (m *member) turnBack() { m.unread, m.isDone = slices.Clone(m.unread), true }

// publish proposes the round's messages, and answers them.
func (l *eventLoop) publish(ctx context.Context) {
	if len(l.taken) == 0 {
		return
	}
	defer l.merger.Reset()
	began := time.Now()
	outcomes, ok := l.merger.Propose(ctx)
	if !ok {
		for _, m := range l.taken {
			m.turnBack()
		}
		return
	}
	_, undecided := outcomes.Decided.Wait(ctx)
	l.noteCommit(time.Since(began))
	for place, m := range l.taken {
		l.reply.Buf, l.reply.RESP3, m.unread = l.reply.Buf[:0], m.conn.resp3, nil
		if undecided != nil {
			writeError(&l.reply, undecided)
		} else {
			result, err := outcomes.Of(place)
			m.publish.answer(&l.reply, result, err)
			m.isDone = err == nil && !result.Stored // by itself, such a message would not wait for the disk
		}
		if rest := l.reply.Buf[m.loan.Write(l.reply.Buf):]; len(rest) > 0 {
			m.unsent, m.isDone = slices.Clone(rest), true
		}
	}
}

// noteCommit takes the time of a round's commit. A wait for more commands costs a wake-up for each, so only a slow commit is worth one.
func (l *eventLoop) noteCommit(took time.Duration) {
	usual := min(took, l.lastCommit) // one slow commit says nothing of the next
	l.lastCommit, l.patience = took, 0
	if usual >= slowCommit {
		l.patience = min(usual/2, maxPatience)
	}
}

package amqp

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

// links are those of one connection.
type links struct {
	conn *conn
	home slice.Slice
	// open outlasts the connection's context by what its last settlements need.
	open    context.Context
	shut    context.CancelFunc
	running sync.WaitGroup

	mu sync.Mutex
	to []*link // by slice, and nil until it is needed

	// These are under the connection's lock. Unsynced have been sent what may not have taken effect.
	unsynced  []*link
	lastGuest uint64
}

func newLinks(c *conn) *links {
	ls := &links{conn: c, home: c.server.broker.Slice()}
	ls.to = make([]*link, ls.home.Width)
	ls.open, ls.shut = context.WithCancel(c.server.Alive)
	context.AfterFunc(c.ctx, func() {
		backoff.Sleep(ls.open, closeTime)
		ls.shut()
	})
	return ls
}

// close returns once all have ended. It does nothing on nil.
func (ls *links) close() {
	if ls != nil {
		ls.shut()
		ls.running.Wait()
	}
}

// ifUp returns nil unless the link to a slice can be used at once.
func (ls *links) ifUp(index int) *link {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if l := ls.to[index]; l != nil && isClosed(l.up) && l.ctx.Err() == nil {
		return l
	}
	return nil
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// reach returns the link to a slice, which it opens if it must. That waits out an election.
func (ls *links) reach(ctx context.Context, index int) (*link, error) {
	ls.mu.Lock()
	l := ls.to[index]
	if l == nil || l.ctx.Err() != nil {
		l = &link{index: index, up: make(chan struct{}), calls: map[uint64]*call{}}
		l.ctx, l.end = context.WithCancelCause(ls.open)
		ls.to[index] = l
		ls.running.Go(func() { l.run(ls.conn) })
	}
	ls.mu.Unlock()
	select {
	case <-l.up:
		return l, nil
	case <-l.ctx.Done():
		return nil, api.ErrUnavailable.Withf("slice %d of the namespace cannot be reached: %v", index, context.Cause(l.ctx))
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// touch notes that a link has been sent something which the client's next method must see.
func (ls *links) touch(l *link) {
	if !l.unsynced {
		ls.unsynced = slices.DeleteFunc(ls.unsynced, func(old *link) bool { return old.ctx.Err() != nil })
		ls.unsynced, l.unsynced = append(ls.unsynced, l), true
	}
}

// syncLinks has [conn.awaitEffects] wait for the other slices too.
func (c *conn) syncLinks() {
	if c.links == nil {
		return
	}
	for _, l := range c.links.unsynced {
		c.unsteady, l.unsynced = append(c.unsteady, l.ask(linkSync, noFields).done), false
	}
	c.links.unsynced = nil
}

// renew tells the other slices that the client's login lasts longer.
func (ls *links) renew() {
	voucher, _ := json.Marshal(ls.conn.session.Identity().Vouch()) // it has only text and a time
	ls.mu.Lock()
	all := slices.Clone(ls.to)
	ls.mu.Unlock()
	for _, l := range all {
		if l == nil {
			continue
		}
		select {
		case <-l.up:
			l.tell(linkRenew, func(w writer) writer { return w.longString(view(voucher)) })
		case <-l.ctx.Done():
		}
	}
}

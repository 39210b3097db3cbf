package live

import (
	"cmp"
	"context"

	"github.com/fanlog/fanlog/internal/base/budget"
)

// maxChangeBytes bounds the changes that are told at once, beyond the first.
const maxChangeBytes = 256 << 10

// Link keeps track of what one other hub's [Feed] has been told of the [Interests]. Its methods are for one goroutine.
type Link struct {
	all     *Interests
	changed chan struct{}

	// untold has the interests that have changed, oldest first, and listed has the same as a set.
	untold []untold
	listed map[*interest]struct{}
	// through is the last version that the feed is known to have, or zero if there is none.
	through uint64
	// trouble is why the last feed has ended, until there is another.
	trouble error
	// news is closed when through has risen.
	news chan struct{}
}

type untold struct {
	*interest
	since uint64
}

// Change gives the number of an interest's subscribers.
type Change struct {
	ID          InterestID
	Spec        []byte
	Subscribers int
}

// Update is the changes to tell a feed in one call.
type Update struct {
	Changes []Change
	through uint64
}

func (l *Link) list(in *interest, since uint64) {
	if _, listed := l.listed[in]; !listed {
		l.untold, l.listed[in] = append(l.untold, untold{in, since}), struct{}{}
	}
	l.wake()
}

func (l *Link) wake() {
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// Changed yields when there may be something to tell.
func (l *Link) Changed() <-chan struct{} { return l.changed }

// Begin has all interests told to a new feed, and reports whether there are any.
func (l *Link) Begin() bool {
	l.all.mu.Lock()
	defer l.all.mu.Unlock()
	l.untold, l.listed = nil, map[*interest]struct{}{}
	for _, in := range l.all.byID {
		l.list(in, 1)
	}
	return len(l.untold) > 0
}

// Next returns what to tell the feed. If more is left, Changed yields again.
func (l *Link) Next() Update {
	l.all.mu.Lock()
	defer l.all.mu.Unlock()
	u := Update{through: l.all.version}
	for bytes := 0; len(l.untold) > 0 && bytes < maxChangeBytes; {
		in := l.untold[0].interest
		u.Changes, bytes = append(u.Changes, Change{in.id, []byte(in.spec), len(in.members)}), bytes+64+len(in.spec)
		delete(l.listed, in)
		l.untold[0] = untold{}
		l.untold = l.untold[1:]
	}
	if len(l.untold) > 0 {
		u.through = l.untold[0].since - 1
		l.wake()
	}
	return u
}

// Confirm notes that the feed has an update, but for the interests that it has no memory for, whose subscribers fail.
func (l *Link) Confirm(u Update, refused []InterestID) {
	for _, id := range refused {
		l.all.visit(id, func(b *Buffer) { b.Fail(budget.ErrExhausted) })
	}
	l.all.mu.Lock()
	defer l.all.mu.Unlock()
	l.through, l.trouble = u.through, nil
	close(l.news)
	l.news = make(chan struct{})
}

// Retire gives up the feed if nobody wants anything of it, and reports whether it has.
func (l *Link) Retire() bool {
	l.all.mu.Lock()
	defer l.all.mu.Unlock()
	if len(l.all.byID) > 0 {
		return false
	}
	l.through = 0
	return true
}

// Break gives up the feed. If any subscriber could count on it, each has a break.
func (l *Link) Break(why error) {
	l.all.mu.Lock()
	defer l.all.mu.Unlock()
	wasCountedOn := l.through > 0
	l.through, l.trouble = 0, why
	if !wasCountedOn {
		return
	}
	told := map[*Buffer]bool{}
	for _, in := range l.all.byID {
		for s := range in.members {
			if !told[s.buffer] {
				told[s.buffer] = true
				s.buffer.AddBreak()
			}
		}
	}
}

// Await returns once every feed has the subscriptions that were made before. If ctx ends first, the error
// is the trouble of a link that is behind, if it has any.
func (all *Interests) Await(ctx context.Context) error {
	all.mu.RLock()
	version := all.version
	all.mu.RUnlock()
	for _, l := range all.links {
		if err := l.await(ctx, version); err != nil {
			return err
		}
	}
	return nil
}

func (l *Link) await(ctx context.Context, version uint64) error {
	for {
		l.all.mu.RLock()
		isTold, trouble, news := l.through >= version || len(l.all.byID) == 0, l.trouble, l.news
		l.all.mu.RUnlock()
		switch {
		case isTold:
			return nil
		case ctx.Err() != nil:
			return cmp.Or(trouble, ctx.Err())
		}
		select {
		case <-news:
		case <-ctx.Done():
		}
	}
}

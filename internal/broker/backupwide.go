package broker

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
)

// The slices of a namespace are saved at different moments. A letter that was sent and trimmed between two
// of them would be lost, and one that was posted and sent would be there without its cause. So all outboxes
// are held from before the first snapshot until after the last.
//
// A hold is only in the memory of the slice's leader. A broker leads at most once, so if it still leads
// and has the hold at the end, no other has sent anything.

const (
	// holdTime ends a hold whose backup has died.
	holdTime    = 10 * time.Second
	holdRenewal = holdTime / 5
)

// outboxHolds keep a slice's senders from sending and from trimming.
type outboxHolds struct {
	mu    sync.Mutex
	until map[string]time.Time // by backup
	// released is closed when one ends early.
	released chan struct{}
}

type holdStep uint8

const (
	beginHold holdStep = iota
	renewHold
	endHold
)

type holdRequest struct {
	Backup string
	Step   holdStep
}

var callHold = declareCall("hold outbox", func(ctx context.Context, g Guard, r holdRequest) (nothing, error) {
	return nothing{}, cmp.Or(g.n.b.holds.change(r), g.n.b.shard.Leads(ctx))
})

func (h *outboxHolds) change(r holdRequest) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(h.until, func(_ string, until time.Time) bool { return !now.Before(until) })
	if h.until == nil {
		h.until, h.released = map[string]time.Time{}, make(chan struct{})
	}
	switch _, held := h.until[r.Backup]; {
	case r.Step == endHold:
		delete(h.until, r.Backup)
		close(h.released)
		h.released = make(chan struct{})
	case r.Step == renewHold && !held:
		return api.ErrUnavailable.Withf("its leader has changed, or was out of reach, while the namespace's shards were saved: try again")
	default:
		h.until[r.Backup] = now.Add(holdTime)
	}
	return nil
}

// await returns once there is none.
func (h *outboxHolds) await(ctx context.Context) error {
	for ctx.Err() == nil {
		var left time.Duration
		h.mu.Lock()
		for _, until := range h.until {
			left = max(left, time.Until(until))
		}
		released := h.released
		h.mu.Unlock()
		if left == 0 {
			break
		}
		select {
		case <-released:
		case <-time.After(left):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// takeWide takes the snapshots of one namespace's slices, or none if that is deleted meanwhile.
func (k *Backup) takeWide(ctx context.Context, shards []placement.Shard) error {
	if s := shards[0]; len(shards) < s.Slice.Width {
		return api.ErrDamaged.Withf(`the backup has failed, since namespace %q has only %d of its %d shards: put their folders back, or delete it`, s.Namespace, len(shards), s.Slice.Width)
	}
	name := rand.Text()
	hold := func(ctx context.Context, step holdStep) error { return k.hold(ctx, shards, holdRequest{name, step}) }
	defer func() { _ = hold(context.WithoutCancel(ctx), endHold) }() // or else it runs out
	err := hold(ctx, beginHold)
	if err == nil {
		renewing, stop := context.WithCancel(ctx)
		var renewer sync.WaitGroup
		renewer.Go(func() {
			for backoff.Sleep(renewing, holdRenewal) {
				_ = hold(renewing, renewHold) // the last one tells
			}
		})
		err = k.takeAll(ctx, shards)
		stop()
		renewer.Wait()
	}
	if err == nil {
		err = hold(ctx, renewHold)
	}
	if err != nil && k.isDeleted(ctx, &backupPart{shard: shards[0]}) {
		return k.leaveOut(shards[0].Namespace)
	}
	return err
}

func (k *Backup) hold(ctx context.Context, shards []placement.Shard, r holdRequest) error {
	brief, cancel := context.WithTimeout(ctx, leaderPatience)
	defer cancel()
	var calls sync.WaitGroup
	b, errs := k.broker, make([]error, len(shards))
	for i, s := range shards {
		calls.Go(func() {
			_, err := callHold.in(brief, Callee{Shard: s.ID}, b.Guard(b.auth.Owner(), ""), r)
			if err != nil && brief.Err() != nil && ctx.Err() == nil {
				err = errSilentLeader
			}
			if err != nil {
				errs[i] = fmt.Errorf("the backup has failed at %s: %w", s.Describe(), err)
			}
		})
	}
	calls.Wait()
	return cmp.Or(errs...)
}

// leaveOut gives up the snapshots of a namespace.
func (k *Backup) leaveOut(namespace string) (err error) {
	for _, p := range k.parts[1:] {
		if p.shard.Namespace == namespace {
			err = cmp.Or(err, p.release())
		}
	}
	return err
}

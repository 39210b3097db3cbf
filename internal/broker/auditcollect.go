package broker

import (
	"context"
	"fmt"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/base/lock"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// The audit trail that clients read is shard 0's. Any other broker records an event in its own,
// in one entry with the change, and passes it on from there: see [machine.CollectOp].

// trailSender is a broker's progress with that.
type trailSender struct {
	// wake holds one token, which tells of a new event.
	wake chan struct{}

	mu lock.Mutex // held while it sends
	// next is the first offset that shard 0 lacks, if that is known.
	next  record.Offset
	known bool
}

// trailStretch is some events of a trail, and where that ends.
type trailStretch struct {
	End    machine.TrailPosition
	Events []trailEvent
}

type trailEvent struct {
	Offset record.Offset
	Topic  string
	Value  []byte
}

// passOnEvents runs for as long as a broker serves.
func (b *Broker) passOnEvents() {
	ctx := b.shard.Context()
	for pause := backoff.ForCalls(); ctx.Err() == nil; {
		if b.sendEvents(ctx) != nil { // they are safe here until shard 0 is back
			pause.Wait(ctx)
			continue
		}
		pause.Reset()
		select {
		case <-b.trail.wake:
		case <-ctx.Done():
		}
	}
}

// sendEvents returns once shard 0 has them all.
func (b *Broker) sendEvents(ctx context.Context) error {
	t := &b.trail
	t.mu.Lock()
	defer t.mu.Unlock()
	for {
		stretch, err := b.readTrail(ctx)
		if err != nil || stretch.End.Offset == 0 || (t.known && len(stretch.Events) == 0) {
			return err
		}
		next, err := callCollect.in(ctx, Callee{Shard: RootShard}, b.Guard(b.auth.Owner(), ""), stretch)
		t.next, t.known = next, err == nil
		if err != nil {
			return err
		}
	}
}

// readTrail returns the next events to send, or none until it is known which those are.
func (b *Broker) readTrail(ctx context.Context) (stretch trailStretch, _ error) {
	var source record.Source
	err := b.shard.Read(b.shard.Provisional(ctx), func(v shard.View) error {
		stretch.End = machine.TrailPosition{Source: fmt.Sprint("shard ", b.ID()), Incarnation: v.Incarnation()}
		if b.isControlCopy() { // whose trail begins again if its folder is emptied
			stretch.End.Source = fmt.Sprintf("node %s %x", b.options.part.node, v.Incarnation())
		}
		if t, missing := v.Namespace(api.SystemNamespace).Topic(api.AuditTopic); missing == nil {
			source = t.Source(0)
		}
		return nil
	})
	p := b.shard.Partition(source)
	if err != nil || p == nil {
		return stretch, err
	}
	stretch.End.Offset = p.End()
	for next := max(b.trail.next, p.Start()); b.trail.known && next < stretch.End.Offset && len(stretch.Events) < auditStretch; {
		block, err := p.Read(next)
		if after, damaged := shard.SkipDamage(err); damaged {
			next = after
			continue
		}
		if err != nil || block == nil {
			return stretch, err
		}
		var r record.Record
		block.Record(0, &r) // each event has a block of its own
		stretch.Events, next = append(stretch.Events, trailEvent{block.Offset(0), r.Topic, r.Value}), block.End()
	}
	return stretch, nil
}

// callCollect adds a stretch to shard 0's trail, and returns the next offset that it wants.
var callCollect = declareCall("collect", func(ctx context.Context, g Guard, stretch trailStretch) (record.Offset, error) {
	b := g.n.b
	var calls []*shard.Call
	for _, e := range stretch.Events {
		at := stretch.End
		at.Offset = e.Offset
		if b.audits() {
			calls = append(calls, b.shard.ProposeFor(b.withEncodedEvent(ctx, e.Topic, e.Value), &machine.CollectOp{TrailPosition: at}))
		}
	}
	for _, call := range calls {
		if _, err := call.Wait(ctx); err != nil && !machine.IsStale(err) {
			return 0, err
		}
	}
	result, err := b.shard.Ask(ctx, &machine.CollectOp{TrailPosition: stretch.End, AtEnd: true})
	switch {
	case err != nil:
		return 0, err
	case !b.audits():
		return stretch.End.Offset, nil
	}
	return record.Offset(result.Number), nil
})

var callSendEvents = declareCall("send events", func(ctx context.Context, g Guard, _ nothing) (nothing, error) {
	return nothing{}, g.n.b.sendEvents(ctx)
})

// collectLastEvents precedes the deletion of a shard, which must also work for one that is lost.
func (b *Broker) collectLastEvents(ctx context.Context, id ShardID) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	if _, err := callSendEvents.in(ctx, Callee{Shard: id}, b.Guard(b.auth.Owner(), ""), nothing{}); err != nil && b.audits() {
		b.options.Logger.Warn("a shard is being deleted, and could not be checked for audit events that it has yet to pass on", "shard", id, "error", err)
	}
}

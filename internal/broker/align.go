package broker

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/codec"
)

// The leader of a slice compares its definitions with the others' when it starts, and mends them whenever
// they are in doubt: see [machine.AdoptOp]. Letters cannot do that, since a slice in doubt accepts none.

func (b *Broker) runAligner() {
	ctx := b.shard.Context()
	isDue := b.shard.IsReplica() // see [aloneHost.alignSlices]
	for pause := backoff.ForCalls(); ctx.Err() == nil; {
		if isDue && (b.align(ctx) != nil || b.shard.CheckAligned() != nil) {
			pause.Wait(ctx)
			continue
		}
		pause.Reset()
		select {
		case <-b.doubted:
			isDue = true
		case <-ctx.Done():
		}
	}
}

func (b *Broker) align(ctx context.Context) error {
	if b.Slice().IsFirst() {
		return b.alignWithNewest(ctx)
	}
	return b.alignWithFirst(ctx)
}

// attendToDoubt follows each operation that may have raised one.
func (b *Broker) attendToDoubt() {
	if b.shard.CheckAligned() == nil {
		return
	}
	select {
	case b.doubted <- struct{}{}:
	default:
	}
}

// progress is how far a slice's definitions have come.
type progress struct {
	Index   int
	Last    uint64
	Doubted bool
}

func (b *Broker) progress(ctx context.Context) (p progress, _ error) {
	err := b.shard.Read(ctx, func(v shard.View) error {
		p = progress{b.Slice().Index, v.LastDefinition(), v.Doubt() != ""}
		return nil
	})
	return p, err
}

// offer is a slice's [machine.Definitions], encoded.
type offer struct {
	From        int
	Definitions []byte
	Withdrawn   machine.Withdrawn
}

func (b *Broker) offer(v shard.View) offer {
	definitions := v.Definitions(b.options.part.namespace)
	return offer{From: b.Slice().Index, Definitions: codec.Encode(nil, definitions.Code)}
}

func (b *Broker) ownOffer(ctx context.Context) (o offer, _ error) {
	err := b.shard.Read(ctx, func(v shard.View) error {
		o = b.offer(v)
		return nil
	})
	return o, err
}

func (b *Broker) adopt(ctx context.Context, o offer, newest bool) (*machine.AdoptOp, error) {
	op := &machine.AdoptOp{From: o.From, Newest: newest}
	if err := codec.Decode(o.Definitions, op.Offer.Code); err != nil {
		return nil, err
	}
	return op, b.shard.Do(ctx, op)
}

var (
	callProgress = declareCall("progress of definitions", func(ctx context.Context, g Guard, _ nothing) (progress, error) { return g.n.b.progress(ctx) })
	callOffer    = declareCall("offer of definitions", func(ctx context.Context, g Guard, _ nothing) (offer, error) { return g.n.b.ownOffer(ctx) })

	// callLeads asks the first slice whether its letters will bring another up to date.
	callLeads = declareCall("leads definitions", func(ctx context.Context, g Guard, p progress) (leads bool, _ error) {
		err := g.n.b.shard.Read(ctx, func(v shard.View) error {
			leads = v.Leads(p.Index, p.Last)
			return v.CheckAligned()
		})
		return leads, err
	})

	// callAdopt answers with the first slice's own.
	callAdopt = declareCall("adopt definitions", func(ctx context.Context, g Guard, o offer) (answer offer, _ error) {
		b := g.n.b
		if err := b.shard.CheckAligned(); err != nil {
			return answer, err
		}
		op, err := b.adopt(ctx, o, false)
		if err != nil {
			return answer, err
		}
		err = b.shard.Read(b.shard.Provisional(ctx), func(v shard.View) error {
			answer = b.offer(v)
			answer.Withdrawn = v.Withdrawn(o.From, op.Offer.Last)
			return nil
		})
		return answer, err
	})
)

// alignWithFirst is for any other slice.
func (b *Broker) alignWithFirst(ctx context.Context) error {
	own, err := b.progress(ctx)
	for err == nil && !own.Doubted {
		if leads, err := callLeads.inSlice(ctx, b, 0, own); leads || err != nil {
			return err
		}
		asked := own
		own, err = b.progress(ctx)
		if own == asked { // or else a letter has come meanwhile
			break
		}
	}
	var o offer
	if err == nil {
		o, err = b.ownOffer(ctx)
	}
	if err == nil {
		o, err = callAdopt.inSlice(ctx, b, 0, o)
	}
	if err != nil {
		return err
	}
	op, before := &machine.AlignOp{Withdrawn: o.Withdrawn}, b.shard.Doubt()
	if err := codec.Decode(o.Definitions, op.To.Code); err != nil {
		return err
	}
	result, err := b.shard.Ask(ctx, op)
	switch {
	case err != nil:
	case result.Unheeded == nil:
		b.options.Logger.Info("this shard has taken the definitions of the namespace's first shard")
	case b.shard.Doubt() != before:
		b.options.Logger.Error("this shard takes no messages, since a definition of the namespace's first shard conflicts with its own", "error", result.Unheeded)
	}
	return err
}

// alignWithNewest is for the first slice, which has lost definitions if another has newer ones.
func (b *Broker) alignWithNewest(ctx context.Context) error {
	var newest progress
	for index := 1; index < b.Slice().Width; index++ {
		p, err := callProgress.inSlice(ctx, b, index, nothing{})
		if err != nil {
			return err
		}
		if index == 1 || p.Last > newest.Last || (p.Last == newest.Last && newest.Doubted) {
			newest = p
		}
	}
	own, err := b.progress(ctx)
	if err != nil || (!own.Doubted && own.Last >= newest.Last) {
		return err
	}
	o, err := callOffer.inSlice(ctx, b, newest.Index, nothing{})
	if err == nil {
		_, err = b.adopt(ctx, o, true)
	}
	if err == nil {
		b.options.Logger.Info("this shard has compared its definitions with those of the namespace's other shards")
	}
	return err
}

// alignSlices has those of a broker that runs alone compare once all are open, and before its first client comes.
// The status tells of one that stays in doubt.
func (h *aloneHost) alignSlices() {
	for _, namespace := range h.Placement().Namespaces() {
		var aligned []*Broker
		var before progress
		ids := h.Placement().ShardsOf(namespace)
		for _, id := range ids {
			b := h.opened()[id].broker
			if b == nil || !b.Slice().IsWide() {
				continue
			}
			if b.Slice().IsFirst() {
				before, _ = b.progress(b.shard.Context()) // which fails only with the shard
			}
			if b.align(b.shard.Context()) == nil && b.shard.CheckAligned() == nil {
				aligned = append(aligned, b)
			}
			b.attendToDoubt()
		}
		if len(aligned) < len(ids) {
			continue
		}
		// What the first has adopted from one slice may be news to another.
		first, ctx := aligned[0], aligned[0].shard.Context()
		if after, err := first.progress(ctx); err == nil && after != before {
			_ = first.awaitDefinitions(ctx) // the letters stay in the outbox
		}
	}
}

// inSlice makes the call as the owner, in a slice of the broker's own namespace and of none that has since taken its name.
func (c remoteCall[In, Out]) inSlice(ctx context.Context, b *Broker, index int, in In) (out Out, _ error) {
	m, namespace := b.Placement(), b.options.part.namespace
	ids := m.ShardsOf(namespace)
	if len(ids) != b.Slice().Width || ids[b.Slice().Index] != b.ID() {
		return out, api.ErrUnavailable.Withf("shard %d is not in this node's map of the shards", b.ID())
	}
	if err := m.Unserved(ids[index]); err != nil {
		return out, err
	}
	return c.in(ctx, Callee{Shard: ids[index]}, b.Guard(b.auth.Owner(), namespace), in)
}

package broker

import (
	"cmp"
	"context"
	"errors"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/size"
	"github.com/fanlog/fanlog/internal/machine"
	coordinator "github.com/fanlog/fanlog/internal/machine/group"
	"github.com/fanlog/fanlog/internal/shard"
)

// maxMemberBytes bounds what a group holds of one member's own bytes, each way.
const maxMemberBytes = 1 << 20

// ErrSession refuses a member's session timeout.
var ErrSession = &api.Error{Code: "invalid_session", Message: "the session timeout is out of bounds"}

// KafkaGroup is a consumer group as Kafka's clients use it: its members
// assign the partitions themselves, and read them as they please. Its
// offsets and generations are those of the [api.Group] of the same name.
type KafkaGroup struct{ h groupHandle }

// KafkaGroup returns the client's handle on a group, which need not exist.
func (g Guard) KafkaGroup(name string) KafkaGroup { return KafkaGroup{groupHandle{g.n, g, name}} }

// Invite returns the id with which a new member may join. It creates the group.
func (k KafkaGroup) Invite(ctx context.Context, c coordinator.Candidate) (id string, err error) {
	if err := k.checkCandidate(ctx, c); err != nil {
		return "", err
	}
	id = newMemberID()
	invite := func(_ shard.View, g shard.Group) error {
		return g.Members.Invite(k.h.b.Now(), id, c.Session, maxMembers)
	}
	if err := k.h.visit(ctx, invite); !errors.Is(err, api.ErrNotFound) {
		return id, err
	}
	if err := k.h.b.shard.Do(ctx, &machine.JoinGroupOp{Namespace: k.h.namespace.name, Name: k.h.name}); err != nil {
		return id, err
	}
	return id, k.h.visit(ctx, invite)
}

func (k KafkaGroup) checkCandidate(ctx context.Context, c coordinator.Candidate) error {
	if err := k.h.mayUse(ctx, c.Topics...); err != nil {
		return err
	}
	bytes := len(c.Instance) + len(c.Kind)
	for _, protocol := range c.Protocols {
		bytes += len(protocol.Name) + len(protocol.Metadata) + 1<<10 // which also bounds their number
	}
	switch {
	case c.Session < minSession || c.Session > maxSession:
		return ErrSession.Withf("the session timeout cannot be %v: it must be from %v to %v", c.Session, minSession, maxSession)
	case bytes > maxMemberBytes:
		return api.ErrInvalid.Withf("the member's metadata is larger than %s: subscribe to fewer topics", size.Text(maxMemberBytes))
	}
	return nil
}

// Join waits until all members have joined, or those who have not are dropped.
// The round's generation is on disk. It keeps the candidate's memory.
func (k KafkaGroup) Join(ctx context.Context, c coordinator.Candidate) (round *coordinator.Round, err error) {
	if err := k.checkCandidate(ctx, c); err != nil {
		return nil, err
	}
	c.RebalanceTimeout = min(c.RebalanceTimeout, maxSession)
	joined := false
	err = k.await(ctx, c.KafkaMember, func(v shard.View, g shard.Group) (done bool, err error) {
		if !joined {
			if err := v.AdmitMemberBytes(c.Footprint()); err != nil {
				return false, err
			}
			if err := g.Members.KafkaJoin(k.h.b.Now(), c); err != nil {
				return false, err
			}
			joined = true
		}
		round, err = g.Members.Round(c.KafkaMember)
		return round != nil, err
	})
	return round, err
}

// Sync waits for the member's share of a generation. The leader brings all shares,
// whose memory is kept.
func (k KafkaGroup) Sync(ctx context.Context, who coordinator.KafkaMember, generation int64, shares map[string]coordinator.Share) (share []byte, err error) {
	if err := k.h.mayUse(ctx); err != nil {
		return nil, err
	}
	largest, bytes := 0, 0
	for _, s := range shares {
		largest, bytes = max(largest, s.Footprint()), bytes+s.Footprint()
		if len(s.Opaque) > maxMemberBytes {
			return nil, api.ErrInvalid.Withf("a member's assignment is larger than %s: assign it fewer partitions", size.Text(maxMemberBytes))
		}
	}
	err = k.await(ctx, who, func(v shard.View, g shard.Group) (done bool, err error) {
		if largest > shard.FreeMemberBytes {
			if err := v.AdmitMemberBytes(bytes); err != nil {
				return false, err
			}
		}
		share, done, err = g.Members.Sync(k.h.b.Now(), who, generation, shares)
		return done, err
	})
	return share, err
}

// await tries at each change of the group. It needs no timer, since the janitor
// lets time pass for every group with members.
func (k KafkaGroup) await(ctx context.Context, who coordinator.KafkaMember, try func(shard.View, shard.Group) (done bool, err error)) error {
	wake := make(chan struct{}, 1)
	for {
		done, unwatch := false, func() {}
		err := k.h.report(ctx, func(v shard.View, g shard.Group) (err error) {
			phase, generation := g.Members.Phase(), g.Members.Generation()
			done, err = try(v, g)
			if phase != g.Members.Phase() || generation != g.Members.Generation() {
				g.Rebalanced()
			} else {
				g.Weigh()
			}
			unwatch = v.WatchGroup(g, wake)
			return err
		})
		if err == nil && !done {
			select {
			case <-wake:
			case <-ctx.Done():
			case <-k.h.b.Done():
			}
		}
		unwatch()
		if err != nil || done {
			return k.h.forMember(err, who.ID)
		}
	}
}

// Heartbeat keeps a member in the group, and tells it of a rebalance.
func (k KafkaGroup) Heartbeat(ctx context.Context, who coordinator.KafkaMember, generation int64) error {
	if err := k.h.mayUse(ctx); err != nil {
		return err
	}
	return k.h.forMember(k.h.visit(ctx, func(_ shard.View, g shard.Group) error {
		return g.Members.KafkaHeartbeat(k.h.b.Now(), who, generation)
	}), who.ID)
}

// Leave removes a member, and has the others deal again.
func (k KafkaGroup) Leave(ctx context.Context, who coordinator.KafkaMember) error {
	if err := k.h.mayUse(ctx); err != nil {
		return err
	}
	return k.h.forMember(k.h.visit(ctx, func(_ shard.View, g shard.Group) error {
		err := g.Members.KafkaLeave(who)
		if err == nil {
			g.Members.Expire(k.h.b.Now()) // it may have been the last that a barrier waited for
			g.Rebalanced()
		}
		return err
	}), cmp.Or(who.ID, who.Instance))
}

// Description describes a group's members, whether or not they are Kafka members.
type Description struct {
	Phase coordinator.Phase
	// Kind and Protocol are empty unless they are.
	Kind, Protocol string
	Members        []coordinator.MemberDescription
}

// Describe tells its phase and its members.
func (k KafkaGroup) Describe(ctx context.Context) (r Description, err error) {
	if err := k.h.mayUse(ctx); err != nil {
		return r, err
	}
	err = k.h.visit(ctx, func(_ shard.View, g shard.Group) error {
		r.Phase = g.Members.Phase()
		r.Kind, r.Protocol, r.Members = g.Members.Describe()
		return nil
	})
	return r, err
}

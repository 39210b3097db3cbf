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

// maxPeerBytes bounds what a group holds of one peer's own bytes, each way.
const maxPeerBytes = 1 << 20

// ErrSession refuses a peer's session timeout.
var ErrSession = &api.Error{Code: "invalid_session", Message: "the session timeout is out of bounds"}

// PeerGroup is a consumer group as Kafka's clients use it: its members are
// peers, who deal the partitions themselves and read them as they please. Its
// offsets and generations are those of the [api.Group] of the same name.
type PeerGroup struct {
	g Guard
	h groupHandle
}

// PeerGroup returns the client's handle on a group, which need not exist.
func (g Guard) PeerGroup(name string) PeerGroup {
	return PeerGroup{g, groupHandle{g.n, name}}
}

func (p PeerGroup) check(ctx context.Context, topics ...string) error {
	return p.g.MayUseGroup(ctx, p.h.name, topics...)
}

// Invite returns the id with which a new peer may enlist. It creates the group.
func (p PeerGroup) Invite(ctx context.Context, c coordinator.Candidate) (id string, err error) {
	if err := p.checkCandidate(ctx, c); err != nil {
		return "", err
	}
	id = newMemberID()
	invite := func(_ shard.View, g shard.Group) error {
		return g.Members.Invite(p.h.b.Now(), id, c.Session, maxMembers)
	}
	err = p.h.visit(ctx, invite)
	if errors.Is(err, api.ErrNotFound) {
		err = p.h.b.shard.Do(ctx, &machine.JoinGroupOp{Namespace: p.g.n.name, Name: p.h.name})
		if err == nil {
			err = p.h.visit(ctx, invite)
		}
	}
	return id, err
}

func (p PeerGroup) checkCandidate(ctx context.Context, c coordinator.Candidate) error {
	if err := p.check(ctx, c.Topics...); err != nil {
		return err
	}
	bytes := len(c.Instance) + len(c.Kind)
	for _, protocol := range c.Protocols {
		bytes += len(protocol.Name) + len(protocol.Metadata) + 1<<10 // which also bounds their number
	}
	switch {
	case c.Session < minSession || c.Session > maxSession:
		return ErrSession.Withf("the session timeout cannot be %v: it must be from %v to %v", c.Session, minSession, maxSession)
	case bytes > maxPeerBytes:
		return api.ErrInvalid.Withf("the member describes itself in more than %s: subscribe to fewer topics", size.Text(maxPeerBytes))
	}
	return nil
}

// Enlist waits until all peers have joined, or those who have not are dropped.
// The round's generation is on disk. It keeps the candidate's memory.
func (p PeerGroup) Enlist(ctx context.Context, c coordinator.Candidate) (round *coordinator.Round, err error) {
	if err := p.checkCandidate(ctx, c); err != nil {
		return nil, err
	}
	c.Patience = min(c.Patience, maxSession)
	enlisted := false
	err = p.await(ctx, c.Peer, func(_ shard.View, g shard.Group) (done bool, err error) {
		if !enlisted {
			if err := g.Members.Enlist(p.h.b.Now(), c); err != nil {
				return false, err
			}
			enlisted = true
		}
		round, err = g.Members.Round(c.Peer)
		return round != nil, err
	})
	return round, err
}

// Sync waits for the peer's share of a generation. The leader brings all shares,
// whose memory is kept.
func (p PeerGroup) Sync(ctx context.Context, who coordinator.Peer, generation int64, shares map[string]coordinator.Share) (share []byte, err error) {
	if err := p.check(ctx); err != nil {
		return nil, err
	}
	for _, s := range shares {
		if len(s.Opaque) > maxPeerBytes {
			return nil, api.ErrInvalid.Withf("a member's assignment is larger than %s: deal it fewer partitions", size.Text(maxPeerBytes))
		}
	}
	err = p.await(ctx, who, func(_ shard.View, g shard.Group) (done bool, err error) {
		share, done, err = g.Members.Sync(p.h.b.Now(), who, generation, shares)
		return done, err
	})
	return share, err
}

// await tries at each change of the group. It needs no timer, since the janitor
// lets time pass for every group with members.
func (p PeerGroup) await(ctx context.Context, who coordinator.Peer, try func(shard.View, shard.Group) (done bool, err error)) error {
	wake := make(chan struct{}, 1)
	for {
		done, unwatch := false, func() {}
		err := p.h.report(ctx, func(v shard.View, g shard.Group) (err error) {
			phase, generation := g.Members.Phase(), g.Members.Generation()
			done, err = try(v, g)
			if phase != g.Members.Phase() || generation != g.Members.Generation() {
				g.Rebalanced()
			}
			unwatch = v.WatchGroup(g, wake)
			return err
		})
		if err == nil && !done {
			select {
			case <-wake:
			case <-ctx.Done():
			case <-p.h.b.Done():
			}
		}
		unwatch()
		if err != nil || done {
			return p.h.forMember(err, who.ID)
		}
	}
}

// Beat keeps a peer in the group, and tells it of a rebalance.
func (p PeerGroup) Beat(ctx context.Context, who coordinator.Peer, generation int64) error {
	if err := p.check(ctx); err != nil {
		return err
	}
	return p.h.forMember(p.h.visit(ctx, func(_ shard.View, g shard.Group) error {
		return g.Members.Beat(p.h.b.Now(), who, generation)
	}), who.ID)
}

// Dismiss removes a peer, and has the others deal again.
func (p PeerGroup) Dismiss(ctx context.Context, who coordinator.Peer) error {
	if err := p.check(ctx); err != nil {
		return err
	}
	return p.h.forMember(p.h.visit(ctx, func(_ shard.View, g shard.Group) error {
		err := g.Members.Dismiss(who)
		if err == nil {
			g.Members.Expire(p.h.b.Now()) // it may have been the last that a barrier waited for
			g.Rebalanced()
		}
		return err
	}), cmp.Or(who.ID, who.Instance))
}

// Roster describes a group's members, whether or not they are peers.
type Roster struct {
	Phase coordinator.Phase
	// Kind and Protocol are empty unless they are.
	Kind, Protocol string
	Members        []coordinator.PeerInfo
}

// Roster describes the group.
func (p PeerGroup) Roster(ctx context.Context) (r Roster, err error) {
	if err := p.check(ctx); err != nil {
		return r, err
	}
	err = p.h.visit(ctx, func(_ shard.View, g shard.Group) error {
		r.Phase = g.Members.Phase()
		r.Kind, r.Protocol, r.Members = g.Members.Peers()
		return nil
	})
	return r, err
}

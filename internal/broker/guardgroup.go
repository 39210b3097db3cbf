package broker

import (
	"context"
	"maps"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/delivery/consume"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
)

// MayUseGroup checks a group's name, the logs of some topics, and those of all
// that the group reads or has read: whoever is in a group can disturb all of it.
func (g Guard) MayUseGroup(ctx context.Context, name string, topics ...string) error {
	rights, err := g.enter()
	if err == nil {
		err = rights.UseGroup(name)
	}
	if err != nil || rights.ReadsAll() {
		return err
	}
	for _, topic := range topics {
		if err := g.MayReadLog(topic); err != nil {
			return err
		}
	}
	var read []string
	err = g.n.view(g.n.b.shard.Provisional(ctx), func(v shard.View, s machine.Namespace) error {
		if group, missing := v.Group(s, name); missing == nil {
			all, _ := s.Topics(api.Page{}) // only a limit can be refused
			read = append(group.Topics(), slices.DeleteFunc(all, func(topic string) bool { return !group.Members.Subscribes(topic) })...)
		}
		return nil
	})
	for _, topic := range read {
		if g.MayReadLog(topic) != nil {
			return api.ErrForbidden.Withf("group %q reads a topic that the subscribe rule of role %q refuses: use a group with another name", name, rights.Name())
		}
	}
	return err
}

// Group implements [api.Broker].
func (g Guard) Group(name string) api.Group { return groupGuard{g, groupHandle{g.n, name}} }

// Groups implements [api.Broker].
func (g Guard) Groups(ctx context.Context, page api.Page) ([]string, error) {
	return visible(ctx, g, page, g.n.Groups, itself, func(name string) error { return g.MayUseGroup(ctx, name) })
}

// DeleteGroup implements [api.Broker].
func (g Guard) DeleteGroup(ctx context.Context, name string) error {
	if err := g.MayUseGroup(ctx, name); err != nil {
		return err
	}
	return g.n.DeleteGroup(ctx, name)
}

type groupGuard struct {
	g Guard
	h groupHandle
}

func (h groupGuard) check(ctx context.Context, topics ...string) error {
	return h.g.MayUseGroup(ctx, h.h.name, topics...)
}

func (h groupGuard) Name() string { return h.h.name }

func (h groupGuard) Info(ctx context.Context) (api.GroupInfo, error) {
	if err := h.check(ctx); err != nil {
		return api.GroupInfo{}, err
	}
	return h.h.Info(ctx)
}

func (h groupGuard) Consume(ctx context.Context, o api.JoinOptions, handle func(context.Context, api.Record) error) error {
	return consume.Group(ctx, h, o, handle)
}

func (h groupGuard) Join(ctx context.Context, o api.JoinOptions) (api.Membership, error) {
	if err := h.check(ctx, o.Topics...); err != nil {
		return api.Membership{}, err
	}
	return h.h.Join(ctx, o)
}

func (h groupGuard) Heartbeat(ctx context.Context, memberID string) (api.Membership, error) {
	if err := h.check(ctx); err != nil {
		return api.Membership{}, err
	}
	return h.h.Heartbeat(ctx, memberID)
}

// Poll reads only the topics that the member joined with, which are among the group's.
func (h groupGuard) Poll(ctx context.Context, memberID string, o api.PollOptions) (result api.PollResult, err error) {
	err = h.g.during(ctx, o.Wait > 0, func() error { return h.check(ctx) }, func(ctx context.Context) (err error) {
		result, err = h.h.Poll(ctx, memberID, o)
		return err
	})
	return result, err
}

func (h groupGuard) Commit(ctx context.Context, memberID string, generation int64, offsets api.Offsets) error {
	if err := h.check(ctx, slices.Sorted(maps.Keys(offsets))...); err != nil {
		return err
	}
	return h.h.Commit(ctx, memberID, generation, offsets)
}

func (h groupGuard) Leave(ctx context.Context, memberID string) error {
	if err := h.check(ctx); err != nil {
		return err
	}
	return h.h.Leave(ctx, memberID)
}

func (h groupGuard) Offsets(ctx context.Context) (api.Offsets, error) {
	if err := h.check(ctx); err != nil {
		return nil, err
	}
	return h.h.Offsets(ctx)
}

func (h groupGuard) Reset(ctx context.Context, o api.ResetOptions) (api.Offsets, error) {
	if err := h.check(ctx, o.Topics...); err != nil {
		return nil, err
	}
	return h.h.Reset(ctx, o)
}

package broker

import (
	"context"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/delivery/consume"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
)

// groupHandle is a client's handle on whichever group has a name. Each exported method starts with mayUse.
type groupHandle struct {
	namespace
	guard Guard
	name  string
}

func (h groupHandle) mayUse(ctx context.Context, topics ...string) error {
	return h.guard.MayUseGroup(ctx, h.name, topics...)
}

func (h groupHandle) Name() string { return h.name }

func (h groupHandle) Consume(ctx context.Context, o api.JoinOptions, handle func(context.Context, api.Record) error) error {
	return consume.Group(ctx, h, o, handle)
}

func (n namespace) groups(ctx context.Context, page api.Page) (names []string, err error) {
	err = n.view(ctx, func(v shard.View, s machine.Namespace) error {
		names, err = v.Groups(s, page)
		return err
	})
	return names, err
}

// visit runs use on the group as it is now, with the machine locked.
func (h groupHandle) visit(ctx context.Context, use func(shard.View, shard.Group) error) error {
	if err := h.b.checkName("group", h.name); err != nil {
		return err
	}
	return h.view(ctx, func(v shard.View, s machine.Namespace) error {
		g, err := v.Group(s, h.name)
		if err != nil {
			return err
		}
		return use(v, g)
	})
}

// report is visit for the calls that tell their caller the generation. It
// returns once that is on disk, so that a restart cannot take it back.
func (h groupHandle) report(ctx context.Context, use func(shard.View, shard.Group) error) error {
	var unsaved int64
	err := h.visit(ctx, func(v shard.View, g shard.Group) error {
		err := use(v, g)
		if g.Members.Generation() > g.SavedGeneration() {
			unsaved = g.Members.Generation()
		}
		return err
	})
	if err != nil || unsaved == 0 {
		return err
	}
	return h.b.shard.Do(ctx, &machine.CommitOp{Namespace: h.namespace.name, Name: h.name, Generation: unsaved})
}

func checkIdle(_ shard.View, g shard.Group) error {
	if n := g.Members.Len(); n > 0 {
		return api.ErrGroupActive.Withf("group %q has members (%d): stop them first, or wait for their sessions to run out", g.Name(), n)
	}
	return nil
}

func (h groupHandle) Info(ctx context.Context) (info api.GroupInfo, err error) {
	if err := h.mayUse(ctx); err != nil {
		return info, err
	}
	described, err := h.b.inspector.WholeGroups(ctx, func() ([]api.GroupInfo, error) {
		err := h.report(ctx, func(_ shard.View, g shard.Group) error {
			info = g.Info()
			return nil
		})
		return []api.GroupInfo{info}, err
	})
	return described[0], err
}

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
func (g Guard) Group(name string) api.Group { return groupHandle{g.n, g, name} }

// Groups implements [api.Broker].
func (g Guard) Groups(ctx context.Context, page api.Page) ([]string, error) {
	return visible(ctx, g, page, g.n.groups, itself, func(name string) error { return g.MayUseGroup(ctx, name) })
}

// DeleteGroup implements [api.Broker].
func (g Guard) DeleteGroup(ctx context.Context, name string) error {
	if err := g.MayUseGroup(ctx, name); err != nil {
		return err
	}
	if err := (groupHandle{g.n, g, name}).visit(ctx, checkIdle); err != nil {
		return err
	}
	return g.n.b.shard.Do(g.n.audit(ctx, "group.delete", name, ""), &machine.DeleteGroupOp{Namespace: g.n.name, Name: name})
}

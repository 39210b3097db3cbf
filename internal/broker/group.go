package broker

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
)

// groupHandle is the handle on whichever group has a name.
type groupHandle struct {
	namespace
	name string
}

func (n namespace) Groups(ctx context.Context, page api.Page) (names []string, err error) {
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
	err = h.report(ctx, func(_ shard.View, g shard.Group) error {
		info = g.Info()
		return nil
	})
	return info, err
}

func (n namespace) DeleteGroup(ctx context.Context, name string) error {
	if err := (groupHandle{n, name}).visit(ctx, checkIdle); err != nil {
		return err
	}
	return n.b.shard.Do(ctx, &machine.DeleteGroupOp{Namespace: n.name, Name: name})
}

package broker

import (
	"cmp"
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/cause"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/table/accounts"
)

// accountsHandle is the API's handle on the accounts, for one caller.
type accountsHandle struct {
	b   *Broker
	who *auth.Identity
	// admitted keeps an admin's rights through a plan, which may change its own account.
	admitted bool
}

// admit checks that the caller is an admin.
func (h accountsHandle) admit() error {
	if h.admitted {
		return nil
	}
	return h.who.Administer("manage users, roles and connections")
}

func (h accountsHandle) lookup(ctx context.Context, read func(*accounts.Table) error) error {
	if err := h.admit(); err != nil {
		return err
	}
	return h.b.controlShard().Lookup(ctx, func(c machine.Catalog) error { return read(c.Accounts()) })
}

// fromAccounts is lookup for a read that returns a value.
func fromAccounts[T any](ctx context.Context, h accountsHandle, read func(*accounts.Table) (T, error)) (found T, err error) {
	err = h.lookup(ctx, func(a *accounts.Table) error {
		found, err = read(a)
		return err
	})
	return found, err
}

// change applies an operation, and then sees it take effect on what is open.
func (h accountsHandle) change(ctx context.Context, op machine.Op) error {
	if err := cmp.Or(h.admit(), h.b.checkRoot()); err != nil {
		return err
	}
	if err := h.commitKeepingAdmin(ctx, op); err != nil {
		return err
	}
	h.b.auth.Review()
	if err := h.b.shard.NoteUsers(); err != nil {
		return cause.OutcomeUnknown(err) // any other error would say that nothing has changed
	}
	if !h.b.Placement().IsUsed() { // so no node has a copy
		return nil
	}
	missed := h.b.host.Spread(ctx)
	if len(missed) > 0 {
		h.b.options.Logger.Warn("a change of the accounts has not reached some nodes, which get it when they are back", "nodes", missed)
	}
	if tell, ok := ctx.Value(missedNodesKey{}).(func([]string)); ok && len(missed) > 0 {
		tell(missed)
	}
	return nil
}

type missedNodesKey struct{}

// TellMissedNodes returns a context whose changes of accounts name the nodes that they could not reach.
func TellMissedNodes(ctx context.Context, tell func(nodes []string)) context.Context {
	return context.WithValue(ctx, missedNodesKey{}, tell)
}

func (h accountsHandle) WhoAmI(ctx context.Context) (api.User, error) {
	if err := h.b.shard.Leads(ctx); err != nil {
		return api.User{}, err
	}
	return h.who.Describe()
}

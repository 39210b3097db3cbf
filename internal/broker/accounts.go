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
}

func (n namespace) Accounts() api.Accounts { return accountsHandle{n.b, n.b.auth.Owner()} }

// admit checks that the caller is an admin.
func (h accountsHandle) admit() error { return h.who.Administer("manage users, roles and connections") }

func (h accountsHandle) lookup(ctx context.Context, read func(*accounts.Table) error) error {
	if err := h.admit(); err != nil {
		return err
	}
	return h.b.shard.Lookup(ctx, func(c machine.Catalog) error { return read(c.Accounts()) })
}

// change applies an operation, and then sees it take effect on what is open.
func (h accountsHandle) change(ctx context.Context, op machine.Op) error {
	if err := h.admit(); err != nil {
		return err
	}
	if err := h.b.shard.Do(ctx, op); err != nil {
		return err
	}
	h.b.auth.Review()
	if err := h.b.shard.NoteUsers(); err != nil {
		return cause.OutcomeUnknown(err) // any other error would say that nothing has changed
	}
	return nil
}

func (h accountsHandle) WhoAmI(ctx context.Context) (api.User, error) {
	if err := h.b.shard.Leads(ctx); err != nil {
		return api.User{}, err
	}
	return h.who.Describe()
}

func (h accountsHandle) Connections(ctx context.Context, page api.Page) ([]api.Connection, error) {
	if err := cmp.Or(h.b.shard.Leads(ctx), h.admit()); err != nil {
		return nil, err
	}
	return h.b.auth.Connections(page)
}

func (h accountsHandle) CloseConnection(ctx context.Context, id string) error {
	if err := cmp.Or(h.b.shard.Leads(ctx), h.admit()); err != nil {
		return err
	}
	return h.b.auth.CloseConnection(id)
}

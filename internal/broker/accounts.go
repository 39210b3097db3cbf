package broker

import (
	"cmp"
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/cause"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/table/accounts"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/rules/access"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/storage/format"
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

func (h accountsHandle) Role(ctx context.Context, name string) (api.Role, error) {
	r, err := fromAccounts(ctx, h, func(a *accounts.Table) (*access.Role, error) { return a.Role(name) })
	if err != nil {
		return api.Role{}, err
	}
	return r.Describe(), nil
}

func (h accountsHandle) Roles(ctx context.Context, page api.Page) ([]api.Role, error) {
	return fromAccounts(ctx, h, func(a *accounts.Table) ([]api.Role, error) { return a.Roles(page) })
}

func (h accountsHandle) checkRole(name string, config api.RoleConfig) (*access.Role, error) {
	if err := h.b.checkPlainName("role", name); err != nil {
		return nil, err
	}
	role, err := access.CompileRole(name, config)
	if err == nil {
		err = accounts.CheckReserved(name, role.IsAdmin())
	}
	switch {
	case err != nil:
		return nil, err
	case name == api.AdminRole:
		return role, nil
	case name == api.AnonymousRole && h.who.IsOpen() && !h.admitted:
		return nil, errAdminFirst
	}
	for _, rule := range []api.Rule{config.Publish, config.Subscribe} {
		if err := (route.Spec{Filters: rule.Except, Syntax: rule.Syntax}).Check(h.b.options.Limits); err != nil {
			return nil, err
		}
	}
	return role, nil
}

func (h accountsHandle) SetRole(ctx context.Context, name string, config api.RoleConfig) error {
	if err := h.admit(); err != nil {
		return err
	}
	role, err := h.checkRole(name, config)
	if err != nil || name == api.AdminRole {
		return err
	}
	config = role.Describe().RoleConfig
	if h.b.shard.Format() == format.V1 {
		config = accounts.RoleInFormat1(config)
	}
	ctx = h.audit(ctx, "role.set", name, describe(jsonform.From[jsonform.RoleConfig](config)))
	return h.change(ctx, &machine.SetRoleOp{Role: api.Role{Name: name, RoleConfig: config}})
}

func (h accountsHandle) DeleteRole(ctx context.Context, name string) error {
	return h.change(h.audit(ctx, "role.delete", name, ""), &machine.DeleteRoleOp{Name: name})
}

var errAdminFirst = api.ErrInvalid.Withf(`this would make the broker ask for logins while it has no admin: run "fanlog user create NAME --role admin" first`)

package broker

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/table/accounts"
	"github.com/fanlog/fanlog/internal/rules/access"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/storage/format"
)

func (h accountsHandle) Role(ctx context.Context, name string) (role api.Role, err error) {
	err = h.lookup(ctx, func(a *accounts.Table) error {
		r, err := a.Role(name)
		if err == nil {
			role = r.Describe()
		}
		return err
	})
	return role, err
}

func (h accountsHandle) Roles(ctx context.Context, page api.Page) (roles []api.Role, err error) {
	err = h.lookup(ctx, func(a *accounts.Table) error {
		found, err := a.Roles(page)
		for _, r := range found {
			roles = append(roles, r.Describe())
		}
		return err
	})
	return roles, err
}

func (h accountsHandle) SetRole(ctx context.Context, name string, config api.RoleConfig) error {
	if err := h.admit(); err != nil {
		return err
	}
	if err := h.b.checkPlainName("role", name); err != nil {
		return err
	}
	role, err := access.CompileRole(name, config)
	switch {
	case err != nil:
		return err
	case name == api.AdminRole && role.IsAdmin():
		return nil
	case name == api.AdminRole:
		return accounts.ErrAdminIsFixed
	case name == api.AnonymousRole && role.IsAdmin():
		return api.ErrInvalid.Withf("role %q cannot be an admin, since anyone could then change the accounts: give it rules, or serve with --auth off", name)
	case name == api.AnonymousRole && h.who.IsOpen():
		return errAdminFirst
	}
	for _, rule := range []api.Rule{config.Publish, config.Subscribe} {
		if err := (route.Spec{Filters: rule.Except, Syntax: rule.Syntax}).Check(h.b.options.Limits); err != nil {
			return err
		}
	}
	config = role.Describe().RoleConfig
	if h.b.shard.Format() == format.V1 {
		config = accounts.RoleInFormat1(config)
	}
	return h.change(ctx, &machine.SetRoleOp{Role: api.Role{Name: name, RoleConfig: config}})
}

func (h accountsHandle) DeleteRole(ctx context.Context, name string) error {
	return h.change(ctx, &machine.DeleteRoleOp{Name: name})
}

var errAdminFirst = api.ErrInvalid.Withf(`this would make the broker ask for logins while it has no admin: run "fanlog user create NAME --role admin" first`)

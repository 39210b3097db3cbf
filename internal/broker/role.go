package broker

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/table/accounts"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/rules/access"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/storage/format"
)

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

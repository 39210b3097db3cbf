package broker

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/access"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/format"
	"github.com/fanlog/fanlog/internal/route"
	"github.com/fanlog/fanlog/internal/state"
)

func (a *accounts) role(name string) (*access.Role, error) {
	if r, ok := a.roles.Get(name); ok {
		return r, nil
	}
	return nil, api.ErrNotFound.Withf("role %.256q does not exist: create it first, or check the name", name)
}

func (h accountsHandle) Role(ctx context.Context, name string) (role api.Role, err error) {
	err = h.lookup(ctx, func(a *accounts) error {
		r, err := a.role(name)
		if err == nil {
			role = r.Describe()
		}
		return err
	})
	return role, err
}

func (h accountsHandle) Roles(ctx context.Context, page api.Page) (roles []api.Role, err error) {
	err = h.lookup(ctx, func(a *accounts) error {
		found, err := onPage(&a.roles, page)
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
		return errAdminIsFixed
	case name == api.AnonymousRole && role.IsAdmin():
		return api.ErrInvalid.Withf("role %q cannot be an admin, since anyone could then change the accounts: give it rules, or serve with --auth off", name)
	case name == api.AnonymousRole && h.who.status().open:
		return errAdminFirst
	}
	for _, rule := range []api.Rule{config.Publish, config.Subscribe} {
		if err := (route.Spec{Filters: rule.Except, Syntax: rule.Syntax}).Check(h.b.options.Limits); err != nil {
			return err
		}
	}
	config = role.Describe().RoleConfig
	if h.b.Format() == format.V1 {
		config = storedInFormat1(config)
	}
	return h.change(ctx, &setRoleOp{name, config})
}

// compileRole reads a stored role by the active format.
func (m *machine) compileRole(name string, config api.RoleConfig) (*access.Role, error) {
	if m.format == format.V1 {
		config = spellOutFormat1(config)
	}
	return access.CompileRole(name, config)
}

var (
	errAdminIsFixed = api.ErrInvalid.Withf("role %q is built in, and cannot be changed or deleted: make a role with another name", api.AdminRole)
	errAdminFirst   = api.ErrInvalid.Withf(`this would make the broker ask for logins while it has no admin: run "fanlog user create NAME --role admin" first`)
)

// setRoleOp is also the saved form of a role.
type setRoleOp struct {
	name   string
	config api.RoleConfig
}

func (*setRoleOp) kind() opKind { return opSetRole }

func (op *setRoleOp) code(c *codec.Coder) {
	codec.String(c, &op.name)
	codec.Bool(c, &op.config.Admin)
	for _, rule := range []*api.Rule{&op.config.Publish, &op.config.Subscribe} {
		codec.String(c, &rule.Default)
		codec.Slice(c, &rule.Except, codec.String)
		codec.String(c, &rule.Syntax)
	}
	codec.Slice(c, &op.config.Queues, codec.String)
	codec.Slice(c, &op.config.Groups, codec.String)
	codec.Slice(c, &op.config.Namespaces, codec.String)
	codec.Since(c, format.V2, func(c *codec.Coder) { codec.Bool(c, &op.config.QueueLimits) })
}

func roleKey(name string) state.Key { return state.Roles.Key().Text(name) }

func (op *setRoleOp) apply(m *machine) error {
	role, err := m.compileRole(op.name, op.config)
	if err != nil {
		return err
	}
	m.put(roleKey(op.name), op.code)
	m.editAccounts(func(a *accounts) { a.roles.Set(op.name, role) })
	return nil
}

func (h accountsHandle) DeleteRole(ctx context.Context, name string) error {
	return h.change(ctx, &deleteRoleOp{name})
}

type deleteRoleOp struct{ name string }

func (*deleteRoleOp) kind() opKind { return opDeleteRole }

func (op *deleteRoleOp) code(c *codec.Coder) { codec.String(c, &op.name) }

func (op *deleteRoleOp) apply(m *machine) error {
	if op.name == api.AdminRole {
		return errAdminIsFixed
	}
	_, err := m.accounts.role(op.name)
	m.accounts.users.Scan(func(_ string, u *user) bool {
		if u.role == op.name {
			err = api.ErrInvalid.Withf("role %q still has users, such as %q: delete them, or give them another role", op.name, u.name)
		}
		return err == nil
	})
	if err != nil {
		return err
	}
	m.state.Delete(roleKey(op.name))
	m.editAccounts(func(a *accounts) { a.roles.Delete(op.name) })
	return nil
}

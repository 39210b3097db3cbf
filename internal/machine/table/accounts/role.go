package accounts

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table"
	"github.com/fanlog/fanlog/internal/rules/access"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// ErrAdminIsFixed refuses a change to the built-in role.
var ErrAdminIsFixed = api.ErrInvalid.Withf("role %q is built in, and cannot be changed or deleted: make a role with another name", api.AdminRole)

// CheckReserved refuses a role that does not fit its name, if that is one with a meaning.
func CheckReserved(name string, isAdmin bool) error {
	switch {
	case name == api.AdminRole && !isAdmin:
		return ErrAdminIsFixed
	case name == api.AnonymousRole && isAdmin:
		return api.ErrInvalid.Withf("role %q cannot be an admin, since anyone could then change the accounts: give it rules, or serve with --auth off", name)
	}
	return nil
}

// CodeRole lists a role's fields, as they are saved and journalled.
func CodeRole(c *codec.Coder, r *api.Role) {
	codec.String(c, &r.Name)
	codec.Bool(c, &r.Admin)
	for _, rule := range []*api.Rule{&r.Publish, &r.Subscribe} {
		codec.String(c, &rule.Default)
		codec.Slice(c, &rule.Except, codec.String)
		codec.String(c, &rule.Syntax)
	}
	codec.Slice(c, &r.Queues, codec.String)
	codec.Slice(c, &r.Groups, codec.String)
	codec.Slice(c, &r.Namespaces, codec.String)
	codec.Since(c, format.V2, func(c *codec.Coder) {
		codec.Bool(c, &r.QueueLimits)
		codec.Slice(c, &r.PushHosts, codec.String)
		codec.Slice(c, &r.CreateTopics, codec.String)
		codec.Slice(c, &r.ManageTopics, codec.String)
		for _, names := range []*[]string{&r.Exchanges.Declare, &r.Exchanges.Publish, &r.Exchanges.Bind} {
			codec.Slice(c, names, codec.String)
		}
		codec.Slice(c, &r.Consume, codec.String)
		codec.Bool(c, &r.Monitor)
		CodeQuotas(c, &r.Quotas)
	})
}

func roleKey(name string) state.Key { return state.Roles.Key().Text(name) }

func saveRole(s *table.Store, r api.Role) {
	s.Save(roleKey(r.Name), func(c *codec.Coder) { CodeRole(c, &r) })
}

// compileRole reads a stored role by the active format.
func compileRole(s *table.Store, r api.Role) (*access.Role, error) {
	if s.Format() == format.V1 {
		r.RoleConfig = spellOutFormat1(r.RoleConfig)
	}
	return access.CompileRole(r.Name, r.RoleConfig)
}

// Role returns the one of that name.
func (t *Table) Role(name string) (*access.Role, error) {
	if r, ok := t.roles.Get(name); ok {
		return r, nil
	}
	return nil, api.ErrNotFound.Withf("role %.256q does not exist: create it first, or check the name", name)
}

// IsAdminRole reports whether a role of that name exists, and may do everything.
func (t *Table) IsAdminRole(name string) bool {
	r, ok := t.roles.Get(name)
	return ok && r.IsAdmin()
}

// Roles describes those on a page.
func (t *Table) Roles(page api.Page) ([]api.Role, error) {
	return table.Page(&t.roles, page, (*access.Role).Describe)
}

// SetRole creates or replaces one.
func (t *Table) SetRole(s *table.Store, r api.Role) error {
	role, err := compileRole(s, r)
	if err != nil {
		return err
	}
	saveRole(s, r)
	t.edit(s, func() { t.roles.Set(r.Name, role) })
	return nil
}

// DeleteRole deletes one that no user has.
func (t *Table) DeleteRole(s *table.Store, name string) error {
	if name == api.AdminRole {
		return ErrAdminIsFixed
	}
	if _, err := t.Role(name); err != nil {
		return err
	}
	for _, u := range t.users.Scan {
		if u.role == name {
			return api.ErrInvalid.Withf("role %q still has users, such as %q: delete them, or give them another role", name, u.name)
		}
	}
	s.Delete(roleKey(name))
	t.edit(s, func() { t.roles.Delete(name) })
	return nil
}

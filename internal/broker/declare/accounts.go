package declare

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/fanlog/fanlog/api"
)

// accounts is a broker's roles and users as they will be after the steps so far.
type accounts struct {
	api   api.Accounts
	roles map[string]api.RoleConfig
	// users has each one's role.
	users map[string]string
	// set are the users to create or change.
	set []api.UserConfig
}

func (p *planner) loadAccounts(ctx context.Context) (*accounts, error) {
	a := &accounts{api: p.broker.Accounts(), roles: map[string]api.RoleConfig{}, users: map[string]string{}}
	roles, err := a.api.Roles(ctx, api.Page{})
	if err != nil {
		return nil, err
	}
	for _, role := range roles {
		a.roles[role.Name] = role.RoleConfig
	}
	users, err := a.api.Users(ctx, api.Page{})
	for _, user := range users {
		a.users[user.Name] = user.Role
	}
	return a, err
}

// planAccounts returns the hash of the declaration's AdminPassword, if it has one.
func (p *planner) planAccounts(ctx context.Context) (adminHash string, err error) {
	if p.Lists == nil && p.AdminPassword == "" {
		return "", nil
	}
	a, err := p.loadAccounts(ctx)
	if err != nil {
		return "", err
	}
	hadAdmin := a.hasAdmin()
	var removedUsers []string
	if p.Lists != nil {
		p.reportUnlisted(a)
		for _, user := range p.Lists.Users {
			if err := p.planUser(a, user); err != nil {
				return "", p.Lists.userEntry(user.Name).blame(userKind, err)
			}
		}
		removedUsers = p.planRemovedUsers(a)
		for _, name := range slices.Sorted(maps.Keys(p.Lists.Roles)) {
			if err := p.planRole(a, name, p.Lists.Roles[name]); err != nil {
				return "", fmt.Errorf("the configuration's roles: %w", err)
			}
		}
	}
	adminHash = p.planAdmin(a)
	if err := p.checkAccounts(a, hadAdmin); err != nil {
		return "", err
	}
	if len(a.set) > 0 {
		p.step(func(ctx context.Context) error {
			if err := a.api.SetUsers(ctx, a.set...); err != nil {
				return fmt.Errorf("the configuration's users: %w", err)
			}
			return nil
		})
	}
	for _, name := range removedUsers {
		p.step(func(ctx context.Context) error { return unless(api.ErrNotFound, a.api.DeleteUser(ctx, name)) })
	}
	if p.Lists != nil {
		p.planRemovedRoles(a)
	}
	return adminHash, nil
}

func (a *accounts) hasAdmin() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(a.users)), func(role string) bool { return a.roles[role].Admin })
}

// concernsAccounts tells whether an apply needs an admin.
func (p *planner) concernsAccounts() bool {
	return len(p.Lists.Roles)+len(p.Lists.Users) > 0 || slices.ContainsFunc(slices.Collect(maps.Keys(p.held.Items)), func(it item) bool {
		k, _, _ := it.parts()
		return k == roleKind || k == userKind
	})
}

// checkAccounts refuses a user without a role, and an apply after which no admin could log in.
func (p *planner) checkAccounts(a *accounts, hadAdmin bool) error {
	for _, u := range a.set {
		if _, exists := a.roles[a.users[u.Name]]; !exists {
			return p.Lists.userEntry(u.Name).blame(userKind, api.ErrInvalid.Withf("role %.200q does not exist: list it among the roles, or check its name", a.users[u.Name]))
		}
	}
	_, anonymous := a.roles[api.AnonymousRole]
	logsIn := func(u api.UserConfig) bool { return a.roles[u.Role].Admin && u.PasswordHash != "" }
	switch {
	case !p.isApply():
	case hadAdmin && !a.hasAdmin():
		return api.ErrInvalid.Withf("no admin would be left: keep one among the users")
	case p.Request.Open && (anonymous || len(a.set) > 0) && !slices.ContainsFunc(a.set, logsIn):
		return api.ErrInvalid.Withf("the first users or an anonymous role turn logins on, and no admin could log in: list one with a password among the users")
	}
	return nil
}

// reportUnlisted names the users and roles that may have left a configuration before it was remembered.
func (p *planner) reportUnlisted(a *accounts) {
	if !p.isFirst() {
		return
	}
	users, roles := maps.Clone(a.users), maps.Clone(a.roles)
	for _, user := range p.Lists.Users {
		delete(users, user.Name)
	}
	if p.AdminPassword != "" {
		delete(users, AdminName)
	}
	maps.DeleteFunc(roles, func(name string, _ api.RoleConfig) bool {
		_, isListed := p.Lists.Roles[name]
		return isListed || name == api.AdminRole
	})
	// Admins come first, since a long list is cut short.
	admins := maps.Clone(users)
	maps.DeleteFunc(admins, func(_, role string) bool { return !a.roles[role].Admin })
	maps.DeleteFunc(users, func(_, role string) bool { return a.roles[role].Admin })
	p.reportKept(userKind, slices.Concat(slices.Sorted(maps.Keys(admins)), slices.Sorted(maps.Keys(users))))
	p.reportKept(roleKind, slices.Sorted(maps.Keys(roles)))
}

func (p *planner) reportKept(k kind, names []string) {
	const shown = 100
	for _, name := range names[:min(len(names), shown)] {
		p.warn(`%s is not in the configuration, and is kept: if it was taken out, run "fanlog %s delete"`, itemOf(k, "", name), k)
	}
	if len(names) > shown {
		p.warn(`%d more are not in the configuration, and are kept: see "fanlog %s list"`, len(names)-shown, k)
	}
}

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
	a := &accounts{api: p.broker.Namespace("").Accounts(), roles: map[string]api.RoleConfig{}, users: map[string]string{}}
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
	var removedUsers []string
	if p.Lists != nil {
		p.reportUnlisted(a)
		for _, user := range p.Lists.Users {
			p.planUser(a, user)
		}
		removedUsers = p.planRemovedUsers(a)
		for _, name := range slices.Sorted(maps.Keys(p.Lists.Roles)) {
			if err := p.planRole(a, name, p.Lists.Roles[name]); err != nil {
				return "", fmt.Errorf("the configuration's roles: %w", err)
			}
		}
	}
	adminHash = p.planAdmin(a)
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

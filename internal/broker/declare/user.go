package declare

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// A user's settings are plain text. That of the password is a hash.
const (
	roleSetting     = "role"
	passwordSetting = "password"
)

// hashOf returns the first known hash that is the password's, so that one which has not
// changed compares equal, or else a new one.
func (p *planner) hashOf(password string, known ...string) string {
	for i, hash := range known {
		if hash != "" && !slices.Contains(known[:i], hash) && access.Hash(hash).Matches(password) {
			return hash
		}
	}
	return string(p.broker.WithSCRAM(access.HashPassword(password), password))
}

func (p *planner) isOverridden(user string) bool { return user == AdminName && p.AdminPassword != "" }

func (p *planner) planUser(a *accounts, u api.UserConfig) error {
	if p.isOverridden(u.Name) {
		return nil
	}
	if err := cmp.Or(refusePlaceholders(u.Password), p.broker.CheckUser(u)); err != nil {
		return err
	}
	it, stored := itemOf(userKind, "", u.Name), p.broker.PasswordHash(u.Name)
	given := settings{roleSetting: u.Role}
	declared := []string{p.last[it][passwordSetting], p.memory.Latest[it][passwordSetting]}
	if u.Password != "" {
		given[passwordSetting] = p.hashOf(u.Password, append(declared, string(stored))...)
	} else if u.PasswordHash != "" {
		given[passwordSetting] = u.PasswordHash
	}
	changed := p.say(it, given)
	role, exists := a.users[u.Name]
	if !exists {
		if p.creates(it, len(changed) > 0) {
			a.setUser(u.Name, given)
		}
		return nil
	}

	if p.isFirst() {
		changed = nil
		if text, ok := p.Lists.Unexpanded[u.Name]; ok && stored.Matches(text) {
			changed = []string{passwordSetting}
		}
	}
	from := settings{roleSetting: role, passwordSetting: string(stored)}
	will := from.with(given, changed)
	if stored != "" && will[passwordSetting] == "" {
		if p.isApply() || slices.Contains(declared, string(stored)) || slices.Contains(declared, inDoubt) {
			p.step(func(ctx context.Context) error { return unless(api.ErrNotFound, p.broker.DeletePassword(ctx, u.Name)) })
		} else {
			will[passwordSetting] = string(stored)
			p.warn("%s no longer has a password in the configuration, and keeps the one that it was given by other means", it)
		}
	}
	if p.alters(it, from, will) {
		a.setUser(u.Name, settings{}.with(will, from.differences(will)))
	}
	p.compare(it, will, will.with(given, given.names()))
	return nil
}

// setUser leaves alone what is not given.
func (a *accounts) setUser(name string, given settings) {
	a.users[name] = cmp.Or(given[roleSetting], a.users[name])
	a.set = append(a.set, api.UserConfig{Name: name, Role: given[roleSetting], PasswordHash: given[passwordSetting]})
}

// planRemovedUsers returns those to delete.
func (p *planner) planRemovedUsers(a *accounts) (names []string) {
	if admin := itemOf(userKind, "", AdminName); p.isOverridden(AdminName) && p.last[admin] != nil {
		p.said[admin] = p.last[admin] // what the lists say of it waits until they decide again
	}
	for _, it := range p.removed(userKind) {
		_, exists := a.users[it.fullName()]
		if p.prunesIf(it, exists) {
			p.deletes(it)
			delete(a.users, it.fullName())
			names = append(names, it.fullName())
		}
	}
	return names
}

// planAdmin sets the AdminPassword if no source has had it so far, or if there is no
// admin. It returns its hash.
func (p *planner) planAdmin(a *accounts) string {
	if p.AdminPassword == "" {
		return ""
	}
	known := slices.Collect(maps.Values(p.memory.AdminPasswords))
	stored := string(p.broker.PasswordHash(AdminName))
	hash := p.hashOf(p.AdminPassword, append(slices.Clip(known), stored)...)
	it := itemOf(userKind, "", AdminName)
	switch {
	case hash == stored && a.users[AdminName] == api.AdminRole:
	case a.hasAdmin() && slices.Contains(known, hash):
		p.Differences = append(p.Differences, fmt.Sprintf("%s has been changed since FANLOG_ADMIN_PASSWORD made it: to reset it, give that a new password", it))
	default:
		a.setUser(AdminName, settings{roleSetting: api.AdminRole, passwordSetting: hash})
		p.Changes = append(p.Changes, fmt.Sprintf("%s is an admin, with the password of FANLOG_ADMIN_PASSWORD", it))
	}
	return hash
}

package declare

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/rules/access"
)

func roleSettings(c api.RoleConfig) settings {
	return settingsOf(jsonform.From[jsonform.RoleConfig](c))
}

// givenToRole tells an empty list from none, so that writing "groups: []" is a change.
func givenToRole(c api.RoleConfig) settings {
	given := roleSettings(c)
	for name, list := range map[string][]string{"queues": c.Queues, "groups": c.Groups, "create_topics": c.CreateTopics, "manage_topics": c.ManageTopics, "namespaces": c.Namespaces, "push_hosts": c.PushHosts} {
		if list != nil && len(list) == 0 {
			given[name] = "[]"
		}
	}
	return given
}

// resolveRole fills in a role's defaults. An admin has no other settings.
func resolveRole(name string, s settings) (api.RoleConfig, error) {
	config, err := configOf[api.RoleConfig, jsonform.RoleConfig](s)
	if err != nil || config.Admin {
		return api.RoleConfig{Admin: config.Admin}, err
	}
	role, err := access.CompileRole(name, config)
	if err != nil {
		return api.RoleConfig{}, err
	}
	return role.Describe().RoleConfig, nil
}

func (p *planner) planRole(a *accounts, name string, config api.RoleConfig) error {
	compiled, err := access.CompileRole(name, config)
	if err := cmp.Or(err, p.broker.CheckRole(name, config)); err != nil {
		return err
	}
	it, given, to := itemOf(roleKind, "", name), givenToRole(config), compiled.Describe().RoleConfig
	changed, wanted := p.say(it, given), roleSettings(to)
	from, exists := a.roles[name]
	switch {
	case !exists:
		needed := slices.ContainsFunc(a.set, func(u api.UserConfig) bool { return u.Role == name })
		if !p.creates(it, len(changed) > 0 || needed) {
			return nil
		}
	case name == api.AdminRole: // the broker refuses any other settings for it
	case p.isApply(): // a right that is not given must not stay
		if !p.alters(it, roleSettings(from), wanted) {
			return nil
		}
	default:
		changed = slices.DeleteFunc(changed, func(setting string) bool { return setting == listed && from.Admin == config.Admin })
		if p.isFirst() {
			changed = nil
		} else if slices.Contains(changed, listed) { // a new entry says whether the role is an admin, also by silence
			changed = append(changed, "admin")
		}
		merged := roleSettings(from).with(given, changed)
		if from.Admin && merged["admin"] == "" {
			merged = given // an admin has no settings to keep
		}
		to, err = resolveRole(name, merged)
		if err != nil {
			return err
		}
		p.compare(it, roleSettings(to), wanted)
		if !p.alters(it, roleSettings(from), roleSettings(to)) {
			return nil
		}
	}
	a.roles[name] = to
	p.step(func(ctx context.Context) error {
		if err := a.api.SetRole(ctx, name, to); err != nil {
			return fmt.Errorf("the configuration's roles: %w", err)
		}
		return nil
	})
	return nil
}

func (p *planner) planRemovedRoles(a *accounts) {
	for _, it := range p.removed(roleKind) {
		name := it.fullName()
		if _, exists := a.roles[name]; name == api.AdminRole || !p.prunesIf(it, exists) {
			continue
		}
		if slices.Contains(slices.Collect(maps.Values(a.users)), name) {
			p.warn("%s is no longer in the configuration, and is kept because it has users: delete them or give them another role, and then delete it", it)
			continue
		}
		p.deletes(it)
		p.step(func(ctx context.Context) error { return unless(api.ErrNotFound, a.api.DeleteRole(ctx, name)) })
	}
}

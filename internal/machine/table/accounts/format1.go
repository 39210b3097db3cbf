package accounts

import (
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// In format 1 a role that names no groups has all of them, any role may join any shared
// subscription, and one that has queues may set their limits.

// RoleInFormat1 returns a role as format 1 writes it.
func RoleInFormat1(c api.RoleConfig) api.RoleConfig {
	if !c.Admin && len(c.Groups) == 0 {
		c.Groups = []string{"*"}
	}
	c.QueueLimits = false
	return c
}

// spellOutFormat1 returns a role of format 1 with the grants that it had without naming them.
func spellOutFormat1(c api.RoleConfig) api.RoleConfig {
	if !c.Admin && !slices.Contains(c.Groups, "*") && !slices.Contains(c.Groups, access.AllShares) {
		c.Groups = append(slices.Clip(c.Groups), access.AllShares)
	}
	c.QueueLimits = len(c.Queues) > 0
	return c
}

// MigrateToFormat2 saves the roles as they were compiled, which is spelled out.
func (t *Table) MigrateToFormat2(s *table.Store) {
	for name, role := range t.roles.Scan {
		if name != api.AdminRole {
			saveRole(s, role.Describe())
		}
	}
	t.saveHadUsers(s)
}

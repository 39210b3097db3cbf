package broker

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/table/accounts"
)

var errAdminFirst = api.ErrInvalid.Withf(`this would make the broker ask for logins while it has no admin: run "fanlog user create NAME --role admin" first`)

var errLastAdmin = api.ErrInvalid.Withf("no admin would be left, so nobody could manage the broker: make another user an admin first")

// commitKeepingAdmin commits a change of the accounts, unless it would lock everyone out: that is, its caller
// would stop being an admin, and no user would be one. A plan makes that check itself, for all its steps together.
func (h accountsHandle) commitKeepingAdmin(ctx context.Context, op machine.Op) error {
	d, demotes := demotionBy(op)
	if !demotes || h.admitted || h.who.HasFixedRights() {
		return h.b.shard.Do(ctx, op)
	}
	// One at a time, or two admins could remove each other.
	h.b.demoting.Lock()
	defer h.b.demoting.Unlock()
	caller, err := h.who.Describe()
	if err != nil {
		return err
	}
	if err := h.lookup(ctx, func(a *accounts.Table) error { return d.check(a, caller) }); err != nil {
		return err
	}
	return h.b.shard.Do(ctx, op)
}

// demotion is the part of a change that can take an admin's rights away.
type demotion struct {
	// newRoles is by user, with "" for one that is deleted.
	newRoles map[string]string
	// plainRole names a role that will not be an admin's.
	plainRole string
}

func demotionBy(op machine.Op) (d demotion, demotes bool) {
	switch op := op.(type) {
	case *machine.DeleteUserOp:
		return demotion{newRoles: map[string]string{op.Name: ""}}, true
	case *machine.SetRoleOp:
		return demotion{plainRole: op.Role.Name}, !op.Role.Admin
	case *machine.SetUsersOp:
		d.newRoles = map[string]string{}
		for _, u := range op.Users {
			if u.Role != "" && !op.OnlyNew {
				d.newRoles[u.Name] = u.Role
			}
		}
	}
	return d, len(d.newRoles) > 0
}

func (d demotion) check(a *accounts.Table, caller api.User) error {
	isAdminAfter := func(user, role string) bool {
		if changed, ok := d.newRoles[user]; ok {
			role = changed
		}
		return role != d.plainRole && a.IsAdminRole(role)
	}
	if isAdminAfter(caller.Name, caller.Role) {
		return nil
	}
	for user, role := range d.newRoles { // some of which may be new
		if isAdminAfter(user, role) {
			return nil
		}
	}
	for user, role := range a.UserRoles {
		if isAdminAfter(user, role) {
			return nil
		}
	}
	return errLastAdmin
}

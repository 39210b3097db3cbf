package broker

import (
	"sync"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/auth"
)

// admin makes a user with the role chief, and returns its handle on the accounts.
func (x tenancy) admin(name string) api.Accounts {
	x.is(x.accounts.SetRole(x.Context(), "chief", api.RoleConfig{Admin: true}), nil)
	x.is(x.accounts.CreateUsers(x.Context(), api.UserConfig{Name: name, Role: "chief"}), nil)
	return x.b.Guard(x.login(auth.Credentials{Certificate: name}), "").Accounts()
}

func TestTheLastAdminCannotLockEveryoneOut(t *testing.T) {
	withTenants(t, func(x tenancy) {
		ctx, root := x.Context(), x.admin("root")
		demoted := api.UserConfig{Name: "root", Role: "tenant"}
		x.is(root.DeleteUser(ctx, "root"), errLastAdmin)
		x.is(root.SetUsers(ctx, demoted), errLastAdmin)
		x.is(root.SetRole(ctx, "chief", tenant), errLastAdmin)
		x.is(root.DeleteUser(ctx, "bob"), nil)

		x.is(root.SetUsers(ctx, demoted, api.UserConfig{Name: "heir", Role: api.AdminRole}), nil)
		x.is(x.admin("deputy").DeleteUser(ctx, "deputy"), nil)
		x.is(x.accounts.DeleteUser(ctx, "heir"), nil) // the embedding program needs no login
	})
}

func TestTwoAdminsCannotDeleteEachOther(t *testing.T) {
	withTenants(t, func(x tenancy) {
		one, other := x.admin("one"), x.admin("other")
		var first, second error
		var calls sync.WaitGroup
		calls.Go(func() { first = one.DeleteUser(x.Context(), "other") })
		calls.Go(func() { second = other.DeleteUser(x.Context(), "one") })
		calls.Wait()
		if (first == nil) == (second == nil) {
			x.Fatalf("got %v and %v, want just one refusal", first, second)
		}
	})
}

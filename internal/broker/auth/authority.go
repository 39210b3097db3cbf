// Package auth knows who is connected, and what each client may do.
//
// An identity's rights are always those of the moment. Whatever goes on after it was allowed, such
// as a connection, a subscription or a call that waits, is judged again when they change.
package auth

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/fanlog/fanlog/internal/base/clientlog"
	"github.com/fanlog/fanlog/internal/machine/table/accounts"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// Mode says whether clients of the doors must log in.
type Mode string

// The modes.
const (
	// OnceSetUp lets anyone do anything, until there has been a user or an anonymous role.
	OnceSetUp Mode = ""
	// Required holds every client to a role.
	Required Mode = "required"
	// Off lets anyone do anything, and accepts any login without looking at it.
	Off Mode = "off"
)

// Accounts is where an authority reads users and roles.
type Accounts interface {
	// Accounts runs read with them locked. HadUsers says whether there have ever been any.
	Accounts(read func(t *accounts.Table, hadUsers bool))
	// AccountsVersion counts their changes.
	AccountsVersion() uint64
}

// Authority holds clients to the accounts. It is safe for concurrent use.
type Authority struct {
	mode         Mode
	source       Accounts
	now          func() time.Time
	logger       *slog.Logger
	failedLogins *clientlog.Log
	verifier     *access.Verifier
	issuer       Issuer // nil unless JWTs log in
	refused      func(context.Context, Refusal)

	owner, anonymous *Identity
	// grants has the *Grant that a user's logins without a client id share, by its name.
	grants      sync.Map
	permits     permits
	connections connections
}

// New returns one, which tells refused of each login that fails. Its owner must call [Authority.Review] after each change of the accounts.
func New(mode Mode, source Accounts, now func() time.Time, logger *slog.Logger, refused func(context.Context, Refusal)) *Authority {
	a := &Authority{mode: mode, source: source, now: now, logger: logger, failedLogins: clientlog.New("", logger), verifier: access.NewVerifier(), refused: refused}
	a.owner, a.anonymous = &Identity{authority: a, door: "local"}, &Identity{authority: a}
	return a
}

// As returns the identity of a user and a client id, for what the broker does on their behalf.
// The role is from [Identity.ClaimedRole].
func (a *Authority) As(user, role, client string) *Identity {
	return &Identity{authority: a, user: user, claimed: role, client: client}
}

// User returns the one of that name, or nil.
func (a *Authority) User(name string) (u *accounts.User) {
	a.source.Accounts(func(t *accounts.Table, _ bool) { u, _ = t.User(name) })
	return u
}

// HasUsers reports whether there is any.
func (a *Authority) HasUsers() (has bool) {
	a.source.Accounts(func(t *accounts.Table, _ bool) { has = t.HasUsers() })
	return has
}

// Hash hashes a password, which is slow.
func (a *Authority) Hash(ctx context.Context, password string) (access.Hash, error) {
	return a.verifier.Hash(ctx, password)
}

// Owner returns the identity of the program that runs the broker or one of its
// cluster's nodes, which may do everything.
func (a *Authority) Owner() *Identity { return a.owner }

// Anonymous returns the identity of a client that has not logged in. It may be
// one that can do nothing: see [Identity.Err].
func (a *Authority) Anonymous() *Identity { return a.anonymous }

// AnonymousAt is Anonymous for a client of a door, whose changes are recorded with its address.
func (a *Authority) AnonymousAt(door, remote string) *Identity {
	id := &Identity{authority: a, door: door, remote: remote}
	id.latest.Store(a.anonymous.status())
	return id
}

// IsLockedOut reports whether clients must log in although nobody can.
func (a *Authority) IsLockedOut() bool { return a.anonymous.status().noUsers }

// IsLaxerThan reports whether it lets in clients that a node with that setting would
// ask to log in. Such a node must not pass its clients on to it.
func (a *Authority) IsLaxerThan(other Mode) bool {
	if other == Required {
		return a.anonymous.status().unchecked()
	}
	return other != Off && a.mode == Off
}

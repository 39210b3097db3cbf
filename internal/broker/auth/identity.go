package auth

import (
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table/accounts"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// Identity is who a client is. Its rights are always those of the moment: it
// follows a change of its role, and ends with its user, password or token. It
// holds nothing, so it needs no closing, and is safe for concurrent use.
type Identity struct {
	authority *Authority
	// user is empty for one that is anonymous, and for the broker's owner.
	user, client string
	// At most one of these is set: what the login rests on, besides its user.
	password *access.Password
	token    access.Digest
	claimed  string // the role that a JWT has named
	// expires is nil for a login that never does.
	expires      atomic.Pointer[time.Time]
	door, remote string

	latest atomic.Pointer[status]
}

// status is what an identity amounts to, as of one version of the accounts.
type status struct {
	version uint64
	user    *accounts.User
	grant   *Grant // nil if err is not
	err     error
	// open marks the admin that anyone is until the broker has accounts.
	open bool
	// noUsers marks the refusal that everyone gets once it has lost them all.
	noUsers bool
}

// unchecked reports whether a client may do everything without a login.
func (s *status) unchecked() bool { return s.grant == everything }

var errLoginEnded = api.ErrUnauthenticated.Withf("the login has ended, because its user, password or token was changed or removed: log in again")

// User returns the name that the client has logged in with, if it has.
func (id *Identity) User() string { return id.user }

// ClaimedRole returns the role that its JWT has named, if it has logged in with one.
func (id *Identity) ClaimedRole() string { return id.claimed }

// Origin returns the door that it has come through, and its address.
func (id *Identity) Origin() (door, remote string) { return id.door, id.remote }

// Err returns the [api.ErrUnauthenticated] that every call would now get, or nil.
func (id *Identity) Err() error { return id.status().err }

// Administer checks that the client is an admin. What completes "only an admin may".
func (id *Identity) Administer(what string) error {
	s := id.status()
	if s.err != nil {
		return s.err
	}
	return s.grant.Administer(what)
}

// Client returns its MQTT client id, if it has one.
func (id *Identity) Client() string { return id.client }

// Rights returns those of the moment, or else why it has none.
func (id *Identity) Rights() (*Grant, error) {
	s := id.status()
	return s.grant, s.err
}

// IsAdmin reports whether its role is an admin's.
func (id *Identity) IsAdmin() bool {
	s := id.status()
	return s.err == nil && s.grant.IsAdmin()
}

// IsUnchecked reports whether it may do everything without a login.
func (id *Identity) IsUnchecked() bool { return id.status().unchecked() }

// HasFixedRights reports whether no change of the accounts can affect it.
func (id *Identity) HasFixedRights() bool {
	return id == id.authority.owner || id.authority.mode == Off
}

// IsOpen reports whether that is only because the broker has no accounts yet.
func (id *Identity) IsOpen() bool { return id.status().open }

// Describe tells who the client is.
func (id *Identity) Describe() (api.User, error) {
	switch s := id.status(); {
	case s.err != nil:
		return api.User{}, s.err
	case s.user != nil:
		return s.user.Describe(), nil
	default:
		return api.User{Name: id.user, Role: s.grant.Name()}, nil
	}
}

// status must not be called with the accounts locked.
func (id *Identity) status() *status {
	if id.hasExpired() {
		return expired
	}
	old := id.latest.Load()
	if old != nil && old.version == id.authority.source.AccountsVersion() {
		return old
	}
	var s *status
	id.authority.source.Accounts(func(t *accounts.Table, hadUsers bool) {
		s = id.judge(t, hadUsers, old)
		id.latest.Store(s)
	})
	return s
}

func (id *Identity) judge(t *accounts.Table, hadUsers bool, old *status) *status {
	s, mode, roleName := &status{version: t.Version()}, id.authority.mode, api.AnonymousRole
	switch {
	case id.claimed != "":
		s.err, roleName = id.judgeClaim(t), id.claimed
	case id.user != "":
		u, err := t.User(id.user)
		if err != nil || (id.password != nil && id.password.Hash != u.Password().Hash) || (id.token != "" && t.OwnerOf(id.token) != u) {
			s.err = errLoginEnded
		} else {
			s.user, roleName = u, u.Role()
		}
	case id == id.authority.owner || mode == Off:
		s.grant = everything
	case mode == OnceSetUp && !hadUsers:
		s.grant, s.open = everything, true
	case t.IsEmpty() && id.authority.issuer == nil:
		s.err, s.noUsers = errNoUsers, true
	}
	if s.grant == nil && s.err == nil {
		if role, err := t.Role(roleName); err == nil {
			s.grant = id.bind(role, old)
		} else {
			s.err = errLoginNeeded
		}
	}
	return s
}

// bind makes a new grant only if no old one will do, so that what one has worked
// out is kept, and so that a grant which is the same has not changed.
func (id *Identity) bind(role *access.Role, old *status) *Grant {
	if old != nil && old.grant != nil && old.grant.Role == role {
		return old.grant
	}
	if id.user == "" || id.client != "" {
		return &Grant{Rights: role.Bind(id.user, id.client)}
	}
	if shared, ok := id.authority.grants.Load(id.user); ok && shared.(*Grant).Role == role {
		return shared.(*Grant)
	}
	shared := &Grant{Rights: role.Bind(id.user, "")}
	id.authority.grants.Store(id.user, shared)
	return shared
}

package broker

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/access"
)

// Identity is who a client is. Its rights are always those of the moment: it
// follows a change of its role, and ends with its user, password or token. It
// holds nothing, so it needs no closing, and is safe for concurrent use.
type Identity struct {
	b *Broker
	// user is empty for one that is anonymous, and for the broker's owner.
	user, client string
	// At most one of these is set: what the login rests on, besides its user.
	password *access.Password
	token    access.Digest

	latest atomic.Pointer[status]
}

// status is what an identity amounts to, as of one version of the accounts.
type status struct {
	version uint64
	user    *user
	grant   *grant // nil if err is not
	err     error
	// open marks the admin that anyone is until the broker has accounts.
	open bool
	// noUsers marks the refusal that everyone gets once it has lost them all.
	noUsers bool
}

// unchecked reports whether a client may do everything without a login.
func (s *status) unchecked() bool { return s.grant == everything }

var errLoginEnded = api.ErrUnauthenticated.Withf("the login has ended, because its user, password or token was changed or removed: log in again")

// status must not be called with the catalog locked.
func (id *Identity) status() *status {
	old := id.latest.Load()
	if old != nil && old.version == id.b.accounts.version.Load() {
		return old
	}
	id.b.catalog.RLock()
	defer id.b.catalog.RUnlock()
	a, auth := &id.b.accounts, id.b.options.Auth
	s := &status{version: a.version.Load()}
	roleName := api.AnonymousRole
	switch {
	case id.user != "":
		u, exists := a.users.Get(id.user)
		if !exists || (id.password != nil && id.password.Hash != u.password.Hash) || (id.token != "" && a.tokens[id.token] != u) {
			s.err = errLoginEnded
		} else {
			s.user, roleName = u, u.role
		}
	case id == id.b.owner || auth == AuthOff:
		s.grant = everything
	case auth == AuthOnceSetUp && !a.hadUsers:
		s.grant, s.open = everything, true
	case a.isEmpty():
		s.err, s.noUsers = errNoUsers, true
	}
	if s.grant == nil && s.err == nil {
		if role, exists := a.roles.Get(roleName); exists {
			s.grant = id.bind(role, s.user, old)
		} else {
			s.err = errLoginNeeded
		}
	}
	id.latest.Store(s)
	return s
}

// bind makes a new grant only if no old one will do, so that what one has worked
// out is kept, and so that a grant which is the same has not changed.
func (id *Identity) bind(role *access.Role, u *user, old *status) *grant {
	if old != nil && old.grant != nil && old.grant.Role == role {
		return old.grant
	}
	if u == nil || id.client != "" {
		return &grant{Rights: role.Bind(id.user, id.client)}
	}
	shared := u.grant.Load()
	if shared == nil || shared.Role != role {
		shared = &grant{Rights: role.Bind(id.user, "")}
		u.grant.Store(shared)
	}
	return shared
}

// User returns the name that the client has logged in with, if it has.
func (id *Identity) User() string { return id.user }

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

// grant is a client's rights, with a memory of the answers that take a search.
type grant struct {
	*access.Rights

	mu      sync.Mutex
	answers map[question]error
}

// question is about a queue's filters, or else about a topic: whether it may be
// seen, or its whole log be read.
type question struct {
	// A queue's filters are never written over, so their place identifies them.
	first *string
	count int

	topic    string
	wholeLog bool
}

const maxRememberedAnswers = 1024

// everything is the grant of those whom no role limits.
var everything = &grant{Rights: access.Admin.Bind("", "")}

func (g *grant) remember(q question, answer func() error) error {
	g.mu.Lock()
	err, known := g.answers[q]
	g.mu.Unlock()
	if known {
		return err
	}
	err = answer()
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.answers == nil || len(g.answers) >= maxRememberedAnswers {
		g.answers = map[question]error{}
	}
	q.topic = strings.Clone(q.topic)
	g.answers[q] = err
	return err
}

package broker

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/tidwall/btree"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/access"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/state"
)

// accounts is the users and roles. It belongs to the catalog.
//
// Always: each user's role exists, and tokens lists just the users' tokens.
type accounts struct {
	users  btree.Map[string, *user]
	roles  btree.Map[string, *access.Role]
	tokens map[access.Digest]*user
	// hadUsers stays set once there has been a user or an anonymous role. Apply never reads it.
	hadUsers bool

	// version counts the changes, so that an identity sees at a glance that it is current.
	version atomic.Uint64
	// changed holds one token, which tells the reviewer to look again.
	changed chan struct{}
}

func (m *machine) editAccounts(edit func(*accounts)) {
	m.editCatalog(func() {
		edit(&m.accounts)
		m.accounts.hadUsers = m.accounts.hadUsers || !m.accounts.isEmpty()
		m.accounts.version.Add(1)
	})
	m.saveHadUsers()
	nudge(m.accounts.changed)
}

// isEmpty reports whether nothing is said of who may connect.
func (a *accounts) isEmpty() bool {
	_, anonymous := a.roles.Get(api.AnonymousRole)
	return a.users.Len() == 0 && !anonymous
}

func (a *accounts) init() {
	a.tokens, a.changed = map[access.Digest]*user{}, make(chan struct{}, 1)
	a.roles.Set(api.AdminRole, access.Admin)
}

func (m *machine) loadAccounts() {
	a := &m.accounts
	for key, value := range m.state.Scan(state.Roles.Key(), state.Roles.Key()) {
		var saved setRoleOp
		if !m.decode(key, value, saved.code) {
			return
		}
		role, err := m.compileRole(saved.name, saved.config)
		if err != nil {
			m.reject(key, err)
			return
		}
		a.roles.Set(saved.name, role)
	}
	for key, value := range m.state.Scan(state.Users.Key(), state.Users.Key()) {
		if u := new(user); m.decode(key, value, u.code) {
			a.enter(u)
		}
	}
	a.hadUsers = !a.isEmpty() || m.hasSavedHadUsers()
}

// accountsHandle is the API's handle on the accounts, for one caller.
type accountsHandle struct {
	b   *Broker
	who *Identity
}

func (n namespace) Accounts() api.Accounts { return accountsHandle{n.b, n.b.owner} }

// admit checks that the caller is an admin.
func (h accountsHandle) admit() error { return h.who.Administer("manage users, roles and connections") }

func (h accountsHandle) lookup(ctx context.Context, read func(*accounts) error) error {
	if err := h.admit(); err != nil {
		return err
	}
	return h.b.read(ctx, func() error {
		return h.b.lookup(ctx, func() error { return read(&h.b.accounts) })
	})
}

// change applies an operation, and then sees it take effect on what is open.
func (h accountsHandle) change(ctx context.Context, op operation) error {
	if err := h.admit(); err != nil {
		return err
	}
	if err := h.b.do(ctx, op); err != nil {
		return err
	}
	h.b.review()
	if err := h.b.writeAuthFile(); err != nil {
		return outcomeUnknown(err) // any other error would say that nothing has changed
	}
	return nil
}

func (h accountsHandle) WhoAmI(ctx context.Context) (api.User, error) {
	if err := h.b.confirm(ctx); err != nil {
		return api.User{}, err
	}
	s := h.who.status()
	switch {
	case s.err != nil:
		return api.User{}, s.err
	case s.user != nil:
		return s.user.describe(), nil
	}
	return api.User{Role: s.grant.Name()}, nil
}

// user never changes: an operation puts another in its place.
type user struct {
	name, role string
	password   *access.Password
	tokens     []token

	// grant is shared by the user's logins that have no client id. It is not durable.
	grant atomic.Pointer[grant]
}

func (u *user) code(c *codec.Coder) {
	if c.Reading() {
		u.password = new(access.Password)
	}
	codec.String(c, &u.name)
	codec.String(c, &u.role)
	codec.String(c, &u.password.Hash)
	codec.Slice(c, &u.tokens, codeToken)
}

func (u *user) clone() *user {
	return &user{name: u.name, role: u.role, password: u.password, tokens: slices.Clone(u.tokens)}
}

func (u *user) describe() api.User {
	described := api.User{Name: u.name, Role: u.role, HasPassword: u.password.Hash != ""}
	for _, t := range u.tokens {
		described.Tokens = append(described.Tokens, t.describe())
	}
	return described
}

func (a *accounts) user(name string) (*user, error) {
	if u, ok := a.users.Get(name); ok {
		return u, nil
	}
	return nil, api.ErrNotFound.Withf("user %.256q does not exist: create it first, or check the name", name)
}

func (a *accounts) enter(u *user) {
	a.remove(u.name)
	a.users.Set(u.name, u)
	for _, t := range u.tokens {
		a.tokens[t.digest] = u
	}
}

func (a *accounts) remove(name string) {
	if old, ok := a.users.Delete(name); ok {
		for _, t := range old.tokens {
			delete(a.tokens, t.digest)
		}
	}
}

func userKey(name string) state.Key { return state.Users.Key().Text(name) }

func (m *machine) putUser(u *user) {
	m.put(userKey(u.name), u.code)
	m.editAccounts(func(a *accounts) { a.enter(u) })
}

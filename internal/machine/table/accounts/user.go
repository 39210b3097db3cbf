package accounts

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table"
	"github.com/fanlog/fanlog/internal/rules/access"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// User never changes: another is put in its place.
type User struct {
	name, role string
	password   *access.Password
	tokens     []Token
}

func (u *User) code(c *codec.Coder) {
	if c.Reading() {
		u.password = new(access.Password)
	}
	codec.String(c, &u.name)
	codec.String(c, &u.role)
	codec.String(c, &u.password.Hash)
	codec.Slice(c, &u.tokens, CodeToken)
	codec.Since(c, format.V2, func(c *codec.Coder) {
		for i := range u.tokens {
			codec.Int(c, &u.tokens[i].Expires)
		}
	})
}

func (u *User) clone() *User { return &User{u.name, u.role, u.password, slices.Clone(u.tokens)} }

// Name is the user's own.
func (u *User) Name() string { return u.name }

// Role is the name of its role.
func (u *User) Role() string { return u.role }

// Password has an empty hash if the user has none.
func (u *User) Password() *access.Password { return u.password }

// Describe leaves out the secrets.
func (u *User) Describe() api.User {
	described := api.User{Name: u.name, Role: u.role, HasPassword: u.password.Hash != ""}
	for _, t := range u.tokens {
		described.Tokens = append(described.Tokens, t.Describe())
	}
	return described
}

// User returns the one of that name.
func (t *Table) User(name string) (*User, error) {
	if u, ok := t.users.Get(name); ok {
		return u, nil
	}
	return nil, api.ErrNotFound.Withf("user %.256q does not exist: create it first, or check the name", name)
}

// Users describes those on a page.
func (t *Table) Users(page api.Page) ([]api.User, error) {
	return table.Page(&t.users, page, (*User).Describe)
}

// UserRoles yields each user's name, with that of its role.
func (t *Table) UserRoles(yield func(user, role string) bool) {
	t.users.Scan(func(name string, u *User) bool { return yield(name, u.role) })
}

// HasUsers reports whether there is any.
func (t *Table) HasUsers() bool { return t.users.Len() > 0 }

// CheckUsers returns why [Table.SetUsers] would refuse.
func (t *Table) CheckUsers(users []api.UserConfig, onlyNew bool) error {
	for _, u := range users {
		_, exists := t.users.Get(u.Name)
		_, hasRole := t.roles.Get(u.Role)
		switch {
		case exists && onlyNew:
			return api.ErrExists.Withf("user %q already exists: alter it, or choose another name", u.Name)
		case !exists && u.Role == "":
			return api.ErrInvalid.Withf("user %q is new and has no role: give one, such as %q", u.Name, api.AdminRole)
		case u.Role != "" && !hasRole:
			return api.ErrInvalid.Withf("user %q has role %.256q, which does not exist: create the role first, or check its name", u.Name, u.Role)
		}
	}
	return nil
}

// SetUsers creates or changes users, whose passwords have been hashed.
func (t *Table) SetUsers(s *table.Store, users []api.UserConfig, onlyNew bool) error {
	if err := t.CheckUsers(users, onlyNew); err != nil {
		return err
	}
	for _, config := range users {
		u := &User{name: strings.Clone(config.Name), password: new(access.Password)}
		if old, exists := t.users.Get(config.Name); exists {
			u = old.clone()
		}
		u.role = cmp.Or(strings.Clone(config.Role), u.role)
		if hash := access.Hash(strings.Clone(config.PasswordHash)); hash != "" && hash != u.password.Hash {
			u.password = &access.Password{Hash: hash}
		}
		t.put(s, u)
	}
	return nil
}

// DeletePassword leaves a user without one.
func (t *Table) DeletePassword(s *table.Store, name string) error {
	u, err := t.User(name)
	if err == nil {
		t.put(s, &User{u.name, u.role, new(access.Password), u.tokens})
	}
	return err
}

// DeleteUser deletes one with its tokens.
func (t *Table) DeleteUser(s *table.Store, name string) error {
	if _, err := t.User(name); err != nil {
		return err
	}
	s.Delete(userKey(name))
	t.edit(s, func() { t.remove(name) })
	return nil
}

func userKey(name string) state.Key { return state.Users.Key().Text(name) }

func (t *Table) put(s *table.Store, u *User) {
	s.Save(userKey(u.name), u.code)
	t.edit(s, func() { t.enter(u) })
}

func (t *Table) enter(u *User) {
	t.remove(u.name)
	t.users.Set(u.name, u)
	for _, token := range u.tokens {
		t.tokens[token.Digest] = u
	}
}

func (t *Table) remove(name string) {
	old, existed := t.users.Delete(name)
	if existed {
		for _, token := range old.tokens {
			delete(t.tokens, token.Digest)
		}
	}
}

// maxTokens bounds the tokens of one user.
const maxTokens = 100

// Token is all that is kept of one.
type Token struct {
	Digest  access.Digest
	Label   string
	Created record.Time
	Expires record.Time // zero for never
}

// CodeToken lists the fields that a token had in format 1.
func CodeToken(c *codec.Coder, t *Token) {
	codec.String(c, &t.Digest)
	codec.String(c, &t.Label)
	codec.Int(c, &t.Created)
}

// Describe leaves out the secret, which is not kept.
func (t Token) Describe() api.Token {
	return api.Token{ID: t.Digest.ID(), Label: t.Label, Created: t.Created.Time(), Expires: t.Expires.Time()}
}

// OwnerOf returns the user that has a token, or nil.
func (t *Table) OwnerOf(token access.Digest) *User { return t.tokens[token] }

// Expiry returns when one of the user's tokens expires, or zero.
func (u *User) Expiry(token access.Digest) record.Time {
	if i := slices.IndexFunc(u.tokens, func(t Token) bool { return t.Digest == token }); i >= 0 {
		return u.tokens[i].Expires
	}
	return 0
}

// AddToken gives a user another. At the limit, it forgets those that have expired.
func (t *Table) AddToken(s *table.Store, user string, token Token) error {
	u, err := t.User(user)
	if err != nil {
		return err
	}
	u = u.clone()
	if len(u.tokens) >= maxTokens {
		u.tokens = slices.DeleteFunc(u.tokens, func(t Token) bool { return t.Expires != 0 && t.Expires <= token.Created })
	}
	if len(u.tokens) >= maxTokens {
		return api.ErrTooLarge.Withf("user %q has %d tokens, which is the limit: revoke one", u.name, maxTokens)
	}
	u.tokens = append(u.tokens, token)
	t.put(s, u)
	return nil
}

// RevokeToken takes one from its user.
func (t *Table) RevokeToken(s *table.Store, user, id string) error {
	old, err := t.User(user)
	if err != nil {
		return err
	}
	u := old.clone()
	u.tokens = slices.DeleteFunc(u.tokens, func(t Token) bool { return t.Digest.ID() == id })
	if len(u.tokens) == len(old.tokens) {
		return api.ErrNotFound.Withf("user %q has no token with id %.16q: show the user to see the ids", u.name, id)
	}
	t.put(s, u)
	return nil
}

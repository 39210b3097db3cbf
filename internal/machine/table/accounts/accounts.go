// Package accounts keeps users, their tokens, and roles.
package accounts

import (
	"sync/atomic"

	"github.com/tidwall/btree"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table"
	"github.com/fanlog/fanlog/internal/rules/access"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// Table is the users and roles. It belongs to the catalog. Only who has the store can change it.
//
// Always: each user's role exists, and tokens lists just the users' tokens.
type Table struct {
	users  btree.Map[string, *User]
	roles  btree.Map[string, *access.Role]
	tokens map[access.Digest]*User
	// hadUsers stays set once there has been a user or an anonymous role.
	hadUsers bool
	version  atomic.Uint64
}

var hadUsersKey = state.Meta.Key().Text("had users")

// Load fills an empty table.
func (t *Table) Load(s *table.Store) {
	t.tokens = map[access.Digest]*User{}
	t.roles.Set(api.AdminRole, access.Admin)
	for key, value := range s.Scan(state.Roles.Key(), state.Roles.Key()) {
		var saved api.Role
		if !s.Decode(key, value, func(c *codec.Coder) { CodeRole(c, &saved) }) {
			return
		}
		role, err := compileRole(s, saved)
		if err != nil {
			s.Reject(key, err)
			return
		}
		t.roles.Set(saved.Name, role)
	}
	for key, value := range s.Scan(state.Users.Key(), state.Users.Key()) {
		if u := new(User); s.Decode(key, value, u.code) {
			t.enter(u)
		}
	}
	t.hadUsers = !t.IsEmpty() || HasSavedHadUsers(s)
}

// Version counts the changes. It alone may be read without the catalog's lock.
func (t *Table) Version() uint64 { return t.version.Load() }

// IsEmpty reports whether nothing is said of who may connect.
func (t *Table) IsEmpty() bool {
	_, anonymous := t.roles.Get(api.AnonymousRole)
	return t.users.Len() == 0 && !anonymous
}

// HadUsers reports whether the table has ever not been empty.
func (t *Table) HadUsers() bool { return t.hadUsers }

// HasSavedHadUsers reports whether the store has a note of that, as it does from format 2 on.
func HasSavedHadUsers(s *table.Store) bool {
	_, saved := s.Get(hadUsersKey)
	return saved
}

// NoteHadUsers is for a table that has lost that note along with its users.
func (t *Table) NoteHadUsers(s *table.Store) {
	s.Put(hadUsersKey, []byte{1})
	t.edit(s, func() { t.hadUsers = true })
}

func (t *Table) edit(s *table.Store, edit func()) {
	s.EditCatalog(func() {
		edit()
		t.hadUsers = t.hadUsers || !t.IsEmpty()
		t.version.Add(1)
	})
	t.saveHadUsers(s)
}

func (t *Table) saveHadUsers(s *table.Store) {
	if s.Format() >= format.V2 && !t.IsEmpty() && !HasSavedHadUsers(s) {
		s.Put(hadUsersKey, []byte{1})
	}
}

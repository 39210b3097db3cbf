package accounts

import (
	"bytes"

	"github.com/tidwall/btree"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table"
	"github.com/fanlog/fanlog/internal/rules/access"
	"github.com/fanlog/fanlog/internal/storage/codec"
)

// Frozen is the accounts as they were at one moment. Its zero value has none.
type Frozen struct {
	users    *btree.Map[string, *User]
	roles    *btree.Map[string, *access.Role]
	hadUsers bool
}

// Freeze takes no time by the number of accounts. It must not run beside a change.
func (t *Table) Freeze() Frozen { return Frozen{t.users.Copy(), t.roles.Copy(), t.hadUsers} }

// Changes bring one table to where another is.
type Changes struct {
	// Whole lists all accounts, so that any other goes.
	Whole                bool
	Roles                []api.Role
	Users                []User
	GoneRoles, GoneUsers []string
	HadUsers             bool
}

// Code lists the fields.
func (ch *Changes) Code(c *codec.Coder) {
	codec.Bool(c, &ch.Whole)
	codec.Slice(c, &ch.Roles, func(c *codec.Coder, r *api.Role) { codec.Nested(c, func(c *codec.Coder) { CodeRole(c, r) }) })
	codec.Slice(c, &ch.Users, func(c *codec.Coder, u *User) { codec.Nested(c, u.code) })
	codec.Slice(c, &ch.GoneRoles, codec.String)
	codec.Slice(c, &ch.GoneUsers, codec.String)
	codec.Bool(c, &ch.HadUsers)
}

// Since returns what has changed since an earlier moment of the same table, or since the zero one.
func (f Frozen) Since(old Frozen) Changes {
	ch := Changes{Whole: old.users == nil, HadUsers: f.hadUsers}
	ch.GoneUsers = compare(old.users, f.users, func(u *User) { ch.Users = append(ch.Users, *u) })
	ch.GoneRoles = compare(old.roles, f.roles, func(r *access.Role) {
		if r != access.Admin {
			ch.Roles = append(ch.Roles, r.Describe())
		}
	})
	return ch
}

// compare goes by identity, since an account that changes is replaced.
func compare[T any](old, now *btree.Map[string, *T], changed func(*T)) (gone []string) {
	if old == nil {
		old = new(btree.Map[string, *T])
	}
	before := old.Iter()
	more := before.First()
	for name, value := range now.Scan {
		for ; more && before.Key() < name; more = before.Next() {
			gone = append(gone, before.Key())
		}
		had := more && before.Key() == name
		if !had || before.Value() != value {
			changed(value)
		}
		if had {
			more = before.Next()
		}
	}
	for ; more; more = before.Next() {
		gone = append(gone, before.Key())
	}
	return gone
}

// Take makes the changes in one step. An account that is the same stays the same object, with all
// that has been worked out about it.
func (t *Table) Take(s *table.Store, ch *Changes) error {
	var roles []*access.Role
	for _, r := range ch.Roles {
		saved, _ := s.Get(roleKey(r.Name))
		if bytes.Equal(saved, codec.Encode(nil, func(c *codec.Coder) { CodeRole(c, &r) })) {
			continue
		}
		role, err := compileRole(s, r)
		if err != nil {
			return err
		}
		roles = append(roles, role)
	}
	goneRoles, goneUsers := ch.GoneRoles, ch.GoneUsers
	if ch.Whole {
		goneRoles = unlisted(t.roles.Keys(), ch.Roles, func(r api.Role) string { return r.Name })
		goneUsers = unlisted(t.users.Keys(), ch.Users, func(u User) string { return u.name })
	}
	t.edit(s, func() {
		for _, role := range roles {
			described := role.Describe()
			saveRole(s, described)
			t.roles.Set(described.Name, role)
		}
		for _, u := range ch.Users {
			if old, exists := t.users.Get(u.name); exists && old.password.Hash == u.password.Hash {
				u.password = old.password
			}
			s.Save(userKey(u.name), u.code)
			t.enter(u.clone())
		}
		for _, name := range goneUsers {
			s.Delete(userKey(name))
			t.remove(name)
		}
		for _, name := range goneRoles {
			if name != api.AdminRole {
				s.Delete(roleKey(name))
				t.roles.Delete(name)
			}
		}
	})
	if ch.HadUsers && !t.hadUsers {
		t.NoteHadUsers(s)
	}
	return nil
}

func unlisted[T any](names []string, listed []T, nameOf func(T) string) (rest []string) {
	kept := make(map[string]bool, len(listed))
	for _, item := range listed {
		kept[nameOf(item)] = true
	}
	for _, name := range names {
		if !kept[name] {
			rest = append(rest, name)
		}
	}
	return rest
}

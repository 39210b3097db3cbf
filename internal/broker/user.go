package broker

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/access"
	"github.com/fanlog/fanlog/internal/codec"
)

// maxUsersAtOnce bounds the users of one call.
const maxUsersAtOnce = 100_000

func (h accountsHandle) User(ctx context.Context, name string) (described api.User, err error) {
	err = h.lookup(ctx, func(a *accounts) error {
		u, err := a.user(name)
		if err == nil {
			described = u.describe()
		}
		return err
	})
	return described, err
}

func (h accountsHandle) Users(ctx context.Context, page api.Page) (users []api.User, err error) {
	err = h.lookup(ctx, func(a *accounts) error {
		found, err := onPage(&a.users, page)
		for _, u := range found {
			users = append(users, u.describe())
		}
		return err
	})
	return users, err
}

func (h accountsHandle) CreateUsers(ctx context.Context, users ...api.UserConfig) error {
	return h.setUsers(ctx, &setUsersOp{users: slices.Clone(users), onlyNew: true})
}

func (h accountsHandle) SetUsers(ctx context.Context, users ...api.UserConfig) error {
	return h.setUsers(ctx, &setUsersOp{users: slices.Clone(users)})
}

// setUsers refuses what it can before it spends time on hashes.
func (h accountsHandle) setUsers(ctx context.Context, op *setUsersOp) error {
	if err := h.admit(); err != nil {
		return err
	}
	if err := h.b.checkUsers(op.users); err != nil || len(op.users) == 0 {
		return err
	}
	if refusal := h.b.options.RefuseFirstUser; refusal != nil && !h.b.HasUsers() {
		return refusal
	}
	open := h.who.status().open
	err := h.lookup(ctx, func(a *accounts) error {
		if err := op.check(a); err != nil || !open {
			return err
		}
		for _, u := range op.users {
			if role, _ := a.role(u.Role); role.IsAdmin() && u.Password+u.PasswordHash != "" {
				return nil
			}
		}
		return errAdminFirst
	})
	for i := 0; i < len(op.users) && err == nil; i++ {
		if u := &op.users[i]; u.Password != "" {
			var hash access.Hash
			hash, err = h.b.verifier.Hash(ctx, u.Password)
			u.Password, u.PasswordHash = "", string(hash)
		}
	}
	if err != nil {
		return err
	}
	return h.change(ctx, op)
}

func (b *Broker) checkUsers(users []api.UserConfig) error {
	if len(users) > maxUsersAtOnce {
		return api.ErrTooLarge.Withf("%d users are past the limit of %d for one call: send them in smaller batches", len(users), maxUsersAtOnce)
	}
	seen := make(map[string]bool, len(users))
	for _, u := range users {
		if err := b.checkName("user", u.Name); err != nil {
			return err
		}
		if err := access.CheckUser(u); err != nil {
			return err
		}
		if seen[u.Name] {
			return api.ErrInvalid.Withf("user %q is listed twice: keep one", u.Name)
		}
		seen[u.Name] = true
	}
	return nil
}

// setUsersOp creates or changes users. It carries hashes, never passwords.
type setUsersOp struct {
	users   []api.UserConfig
	onlyNew bool
}

func (*setUsersOp) kind() opKind { return opSetUsers }

func (op *setUsersOp) code(c *codec.Coder) {
	codec.Slice(c, &op.users, func(c *codec.Coder, u *api.UserConfig) {
		codec.String(c, &u.Name)
		codec.String(c, &u.Role)
		codec.String(c, &u.PasswordHash)
	})
	codec.Bool(c, &op.onlyNew)
}

func (op *setUsersOp) check(a *accounts) error {
	for _, u := range op.users {
		_, exists := a.users.Get(u.Name)
		_, hasRole := a.roles.Get(u.Role)
		switch {
		case exists && op.onlyNew:
			return api.ErrExists.Withf("user %q already exists: alter it, or choose another name", u.Name)
		case !exists && u.Role == "":
			return api.ErrInvalid.Withf("user %q is new and has no role: give one, such as %q", u.Name, api.AdminRole)
		case u.Role != "" && !hasRole:
			return api.ErrInvalid.Withf("user %q has role %.256q, which does not exist: create the role first, or check its name", u.Name, u.Role)
		}
	}
	return nil
}

func (op *setUsersOp) apply(m *machine) error {
	if err := op.check(&m.accounts); err != nil {
		return err
	}
	for _, config := range op.users {
		u := &user{name: strings.Clone(config.Name), password: new(access.Password)}
		if old, exists := m.accounts.users.Get(config.Name); exists {
			u = old.clone()
		}
		u.role = cmp.Or(strings.Clone(config.Role), u.role)
		if hash := access.Hash(strings.Clone(config.PasswordHash)); hash != "" && hash != u.password.Hash {
			u.password = &access.Password{Hash: hash}
		}
		m.putUser(u)
	}
	return nil
}

func (h accountsHandle) DeleteUser(ctx context.Context, name string) error {
	return h.change(ctx, &deleteUserOp{name})
}

type deleteUserOp struct{ name string }

func (*deleteUserOp) kind() opKind { return opDeleteUser }

func (op *deleteUserOp) code(c *codec.Coder) { codec.String(c, &op.name) }

func (op *deleteUserOp) apply(m *machine) error {
	if _, err := m.accounts.user(op.name); err != nil {
		return err
	}
	m.state.Delete(userKey(op.name))
	m.editAccounts(func(a *accounts) { a.remove(op.name) })
	return nil
}

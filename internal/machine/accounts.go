package machine

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table/accounts"
	"github.com/fanlog/fanlog/internal/rules/access"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// SetRoleOp creates or replaces a role.
type SetRoleOp struct{ Role api.Role }

func (op *SetRoleOp) code(c *codec.Coder) { accounts.CodeRole(c, &op.Role) }

func (op *SetRoleOp) apply(m *Machine) error { return m.accounts.SetRole(m.state, op.Role) }

// DeleteRoleOp deletes a role that no user has.
type DeleteRoleOp struct{ Name string }

func (op *DeleteRoleOp) code(c *codec.Coder) { codec.String(c, &op.Name) }

func (op *DeleteRoleOp) apply(m *Machine) error {
	err := m.accounts.DeleteRole(m.state, op.Name)
	if err == nil {
		m.unmark(0, RoleObject, op.Name)
	}
	return err
}

// SetUsersOp creates or changes users. It carries hashes, never passwords.
type SetUsersOp struct {
	Users   []api.UserConfig
	OnlyNew bool
}

func (op *SetUsersOp) code(c *codec.Coder) {
	codec.Slice(c, &op.Users, func(c *codec.Coder, u *api.UserConfig) {
		codec.String(c, &u.Name)
		codec.String(c, &u.Role)
		codec.String(c, &u.PasswordHash)
		if access.Hash(u.PasswordHash).HasSCRAM() {
			c.Needs(format.V2)
		}
	})
	codec.Bool(c, &op.OnlyNew)
}

func (op *SetUsersOp) apply(m *Machine) error {
	return m.accounts.SetUsers(m.state, op.Users, op.OnlyNew)
}

// DeleteUserOp deletes a user.
type DeleteUserOp struct{ Name string }

func (op *DeleteUserOp) code(c *codec.Coder) { codec.String(c, &op.Name) }

func (op *DeleteUserOp) apply(m *Machine) error {
	err := m.accounts.DeleteUser(m.state, op.Name)
	if err == nil {
		m.unmark(0, UserObject, op.Name)
	}
	return err
}

// DeletePasswordOp leaves a user to log in by token or certificate.
type DeletePasswordOp struct{ User string }

func (op *DeletePasswordOp) code(c *codec.Coder) { codec.String(c, &op.User) }

func (op *DeletePasswordOp) apply(m *Machine) error {
	return m.accounts.DeletePassword(m.state, op.User)
}

// CreateTokenOp gives a user a token.
type CreateTokenOp struct {
	User  string
	Token accounts.Token
}

func (op *CreateTokenOp) code(c *codec.Coder) {
	codec.String(c, &op.User)
	accounts.CodeToken(c, &op.Token)
	codec.Since(c, format.V2, func(c *codec.Coder) { codec.Int(c, &op.Token.Expires) })
}

func (op *CreateTokenOp) apply(m *Machine) error {
	return m.accounts.AddToken(m.state, op.User, op.Token)
}

// RevokeTokenOp takes a token from its user.
type RevokeTokenOp struct{ User, ID string }

func (op *RevokeTokenOp) code(c *codec.Coder) {
	codec.String(c, &op.User)
	codec.String(c, &op.ID)
}

func (op *RevokeTokenOp) apply(m *Machine) error {
	return m.accounts.RevokeToken(m.state, op.User, op.ID)
}

// HadUsersOp makes the note in a state that has lost it along with its users.
type HadUsersOp struct{}

func (*HadUsersOp) code(*codec.Coder) {}

func (*HadUsersOp) apply(m *Machine) error {
	m.accounts.NoteHadUsers(m.state)
	return nil
}

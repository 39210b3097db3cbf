package broker

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/table/accounts"
	"github.com/fanlog/fanlog/internal/rules/access"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// maxUsersAtOnce bounds the users of one call.
const maxUsersAtOnce = 100_000

func (h accountsHandle) User(ctx context.Context, name string) (api.User, error) {
	u, err := fromAccounts(ctx, h, func(a *accounts.Table) (*accounts.User, error) { return a.User(name) })
	if err != nil {
		return api.User{}, err
	}
	return u.Describe(), nil
}

func (h accountsHandle) Users(ctx context.Context, page api.Page) ([]api.User, error) {
	return fromAccounts(ctx, h, func(a *accounts.Table) ([]api.User, error) { return a.Users(page) })
}

func (h accountsHandle) CreateUsers(ctx context.Context, users ...api.UserConfig) error {
	return h.setUsers(ctx, &machine.SetUsersOp{Users: slices.Clone(users), OnlyNew: true})
}

func (h accountsHandle) SetUsers(ctx context.Context, users ...api.UserConfig) error {
	return h.setUsers(ctx, &machine.SetUsersOp{Users: slices.Clone(users)})
}

// setUsers refuses what it can before it spends time on hashes.
func (h accountsHandle) setUsers(ctx context.Context, op *machine.SetUsersOp) error {
	if err := h.admit(); err != nil {
		return err
	}
	if err := h.checkUsers(op.Users); err != nil || len(op.Users) == 0 {
		return err
	}
	if refusal := h.b.options.RefuseFirstUser; refusal != nil && !h.b.auth.HasUsers() {
		return refusal
	}
	open := h.who.IsOpen()
	err := h.lookup(ctx, func(a *accounts.Table) error {
		if err := a.CheckUsers(op.Users, op.OnlyNew); err != nil || !open {
			return err
		}
		for _, u := range op.Users {
			if a.IsAdminRole(u.Role) && u.Password+u.PasswordHash != "" {
				return nil
			}
		}
		return errAdminFirst
	})
	for i := 0; i < len(op.Users) && err == nil; i++ {
		if u := &op.Users[i]; u.Password != "" {
			var hash access.Hash
			hash, err = h.b.auth.Hash(ctx, u.Password)
			u.Password, u.PasswordHash = "", string(h.b.WithSCRAM(hash, u.Password))
		}
	}
	if err != nil {
		return err
	}
	name, detail := describeUsers(op.Users)
	return h.change(h.audit(ctx, either(op.OnlyNew, "user.create", "user.set"), name, detail), op)
}

// WithSCRAM adds a password's keys for SCRAM to its hash, once the format has room for them.
func (b *Broker) WithSCRAM(hash access.Hash, password string) access.Hash {
	if b.shard.Format() == format.V1 {
		return hash
	}
	return hash.WithSCRAM(password)
}

func (h accountsHandle) checkUsers(users []api.UserConfig) error {
	if len(users) > maxUsersAtOnce {
		return api.ErrTooLarge.Withf("%d users are past the limit of %d for one call: send them in smaller batches", len(users), maxUsersAtOnce)
	}
	seen := make(map[string]bool, len(users))
	for _, u := range users {
		if err := h.b.checkName("user", u.Name); err != nil {
			return err
		}
		if err := access.CheckUser(u); err != nil {
			return err
		}
		if u.Name == access.JWTRealm && h.b.options.Issuer != nil {
			return api.ErrInvalid.Withf("the name %q is reserved, as the prefix of users who log in by JWT: choose another", u.Name)
		}
		if seen[u.Name] {
			return api.ErrInvalid.Withf("user %q is listed twice: keep one", u.Name)
		}
		seen[u.Name] = true
	}
	return nil
}

func (h accountsHandle) DeleteUser(ctx context.Context, name string) error {
	return h.change(h.audit(ctx, "user.delete", name, ""), &machine.DeleteUserOp{Name: name})
}

func (h accountsHandle) CreateToken(ctx context.Context, user, label string) (api.Token, error) {
	return h.IssueToken(ctx, user, api.TokenOptions{Label: label})
}

func (h accountsHandle) IssueToken(ctx context.Context, user string, o api.TokenOptions) (api.Token, error) {
	err := h.admit()
	if err == nil && o.Label != "" {
		err = h.b.checkName("token", o.Label)
	}
	if err == nil && o.ExpiresIn < 0 {
		err = api.ErrInvalid.Withf("expires_in cannot be %v: give how long the token lasts, or leave it out", o.ExpiresIn)
	}
	if err != nil {
		return api.Token{}, err
	}
	secret := access.NewToken()
	t := accounts.Token{Digest: access.DigestOf(secret), Label: strings.Clone(o.Label), Created: h.b.shard.Now()}
	detail := fmt.Sprintf("id %s, label %q", t.Digest.ID(), t.Label)
	if o.ExpiresIn > 0 {
		t.Expires = record.TimeOf(time.Now().Add(o.ExpiresIn)) // by the clock that logins go by
		detail += fmt.Sprintf(", expires in %v", o.ExpiresIn)
	}
	if err := h.change(h.audit(ctx, "token.create", user, detail), &machine.CreateTokenOp{User: user, Token: t}); err != nil {
		return api.Token{}, err
	}
	described := t.Describe()
	described.Secret = secret
	return described, nil
}

func (h accountsHandle) RevokeToken(ctx context.Context, user, id string) error {
	if err := h.admit(); err != nil {
		return err
	}
	if access.LooksLikeToken(id) { // the secret itself, which the journal must not hold
		id = access.DigestOf(id).ID()
	}
	return h.change(h.audit(ctx, "token.revoke", user, "id "+id), &machine.RevokeTokenOp{User: user, ID: id})
}

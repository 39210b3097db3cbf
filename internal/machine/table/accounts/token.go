package accounts

import (
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table"
	"github.com/fanlog/fanlog/internal/rules/access"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// maxTokens bounds the tokens of one user.
const maxTokens = 100

// Token is all that is kept of one.
type Token struct {
	Digest  access.Digest
	Label   string
	Created record.Time
}

// CodeToken lists a token's fields.
func CodeToken(c *codec.Coder, t *Token) {
	codec.String(c, &t.Digest)
	codec.String(c, &t.Label)
	codec.Int(c, &t.Created)
}

// Describe leaves out the secret, which is not kept.
func (t Token) Describe() api.Token {
	return api.Token{ID: t.Digest.ID(), Label: t.Label, Created: t.Created.Time()}
}

// OwnerOf returns the user that has a token, or nil.
func (t *Table) OwnerOf(token access.Digest) *User { return t.tokens[token] }

// AddToken gives a user another.
func (t *Table) AddToken(s *table.Store, user string, token Token) error {
	u, err := t.User(user)
	if err != nil {
		return err
	}
	if len(u.tokens) >= maxTokens {
		return api.ErrTooLarge.Withf("user %q has %d tokens, which is the limit: revoke one", u.name, maxTokens)
	}
	u = u.clone()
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

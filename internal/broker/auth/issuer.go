package auth

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table/accounts"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// Issuer judges the JWTs of an identity provider.
type Issuer interface {
	// Verify returns what a token says. With a refusal, it may still tell whose the token is.
	Verify(ctx context.Context, token string) (access.Claims, error)
	// Allows reports whether a token may name a role.
	Allows(role string) bool
}

// TrustIssuer lets its JWTs log in, which closes an open broker. It comes before the first login.
func (a *Authority) TrustIssuer(issuer Issuer) {
	a.issuer = issuer
	if a.mode == OnceSetUp {
		a.mode = Required
	}
}

// TakesJWT reports whether a secret will be judged as one.
func (a *Authority) TakesJWT(secret string) bool {
	return a.issuer != nil && access.LooksLikeJWT(secret)
}

func (id *Identity) takeJWT(ctx context.Context, token string) error {
	claims, err := id.authority.issuer.Verify(ctx, token)
	id.user, id.claimed = claims.User, claims.Role
	id.expireAt(claims.Expires)
	return err
}

// judgeClaim returns why the role that a JWT has named does not count, or nil.
func (id *Identity) judgeClaim(t *accounts.Table) error {
	if issuer := id.authority.issuer; issuer == nil || !issuer.Allows(id.claimed) {
		return errLoginEnded
	}
	if _, err := t.Role(id.claimed); err != nil {
		return api.ErrUnauthenticated.Withf("the token's claim of roles names %q, which this broker does not have: ask an admin to create that role", id.claimed)
	}
	if _, err := t.User(access.JWTRealm); err == nil {
		return api.ErrUnauthenticated.Withf(`the token cannot log in while there is a user %q, whose "$user:*" would cover its names: ask an admin to delete that user`, access.JWTRealm)
	}
	return nil
}

// Package jwt judges the tokens of one issuer, with go-jose for their form and signature.
//
//   - A token counts only if a configured key has signed it, and it has the issuer, the audience and an expiry.
//   - It gets no role but those that are configured.
//   - Nothing in a token chooses what is fetched, and no number of tokens makes fetches frequent.
//   - A refusal names the claim, and never quotes the token.
package jwt

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/go-jose/go-jose/v4"
	josejwt "github.com/go-jose/go-jose/v4/jwt"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// Config is server.JWT, which describes its fields.
type Config struct {
	Issuer, Audience         string
	Roles                    []string
	RolesClaim, UserClaim    string
	JWKSURL, CA, Key, Secret string
}

const (
	maxTokenBytes, maxUserBytes = 64 << 10, 255
	// clockSkew is how far the issuer's clock may be ahead.
	clockSkew = time.Minute
)

var (
	publicAlgorithms = []jose.SignatureAlgorithm{
		jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
	}
	secretAlgorithms = []jose.SignatureAlgorithm{jose.HS256, jose.HS384, jose.HS512}
)

// Issuer is safe for concurrent use.
type Issuer struct {
	config     Config
	algorithms []jose.SignatureAlgorithm
	keys       keyCache
}

// New checks a config and reads its files. It asks nothing of a provider, which may be down.
func New(c Config, logger *slog.Logger) (*Issuer, error) {
	switch {
	case c.Issuer == "":
		return nil, api.ErrInvalid.Withf(`jwt.issuer is missing: give what tokens have as "iss", such as https://login.example.com`)
	case c.Audience == "":
		return nil, api.ErrInvalid.Withf(`jwt.audience is missing: give what tokens for this broker have in "aud"`)
	case len(c.Roles) == 0 || slices.Contains(c.Roles, ""):
		return nil, api.ErrInvalid.Withf("jwt.roles is missing, or has an empty name: list the roles that a token may name")
	}
	c.Roles, c.RolesClaim, c.UserClaim = slices.Clone(c.Roles), cmp.Or(c.RolesClaim, "roles"), cmp.Or(c.UserClaim, "sub")
	load, err := sourceOf(c)
	if err != nil {
		return nil, err
	}
	issuer := &Issuer{config: c, algorithms: publicAlgorithms, keys: keyCache{load: load, logger: logger}}
	if c.Secret != "" {
		issuer.algorithms = secretAlgorithms
	}
	return issuer, nil
}

// Allows reports whether a token may name a role.
func (i *Issuer) Allows(role string) bool { return slices.Contains(i.config.Roles, role) }

// Verify returns what a token says. Once its signature has passed, a refusal comes with its user.
func (i *Issuer) Verify(ctx context.Context, text string) (access.Claims, error) {
	if len(text) > maxTokenBytes {
		return access.Claims{}, api.ErrUnauthenticated.Withf("the token is past the limit of %d bytes: have its issuer put less in it", maxTokenBytes)
	}
	token, err := jose.ParseSignedCompact(text, i.algorithms)
	var c claims
	if err != nil || json.Unmarshal(token.UnsafePayloadWithoutVerification(), &c) != nil {
		return access.Claims{}, api.ErrUnauthenticated.Withf(`the token is malformed, or its "alg" is none of %s: send a signed JWT, whole`, i.algorithms)
	}
	// Those that are meant for others go first, so that they cause no fetch.
	if err := i.checkAddress(c); err != nil {
		return access.Claims{}, err
	}
	if err := i.keys.verify(ctx, token); err != nil {
		return access.Claims{}, err
	}
	user, badUser := i.userOf(c)
	expires, badTime := expiryOf(c)
	role, badRole := i.roleOf(c)
	return access.Claims{User: user, Role: role, Expires: expires}, cmp.Or(badUser, badTime, badRole)
}

func (i *Issuer) checkAddress(c claims) error {
	issuer, err := claim[string](c, "iss", "text")
	if err != nil {
		return err
	}
	if issuer != i.config.Issuer {
		return refuse("iss", "is %.100q, which is not this broker's issuer: get a token from that", issuer)
	}
	audience, err := claim[josejwt.Audience](c, "aud", "text or a list of texts")
	if err == nil && !audience.Contains(i.config.Audience) {
		return refuse("aud", "does not have this broker's audience: ask the issuer for a token that is meant for it")
	}
	return err
}

func (i *Issuer) userOf(c claims) (string, error) {
	name, err := claim[string](c, i.config.UserClaim, "text")
	if err != nil {
		return "", err
	}
	if name == "" || len(name) > maxUserBytes || strings.ContainsFunc(name, unicode.IsControl) {
		return "", refuse(i.config.UserClaim, "is not 1 to %d bytes of plain text: have the issuer put the user's name there", maxUserBytes)
	}
	return access.JWTUser(name), nil
}

func expiryOf(c claims) (time.Time, error) {
	const seconds = "a number of seconds"
	expiry, err := claim[josejwt.NumericDate](c, "exp", seconds)
	if err != nil {
		return time.Time{}, err
	}
	if !time.Now().Before(expiry.Time()) {
		return time.Time{}, refuse("exp", "has passed, so it has expired: log in with a new one")
	}
	if c.find("nbf") != nil {
		start, err := claim[josejwt.NumericDate](c, "nbf", seconds)
		if err != nil {
			return time.Time{}, err
		}
		if time.Until(start.Time()) > clockSkew {
			return time.Time{}, refuse("nbf", "is in the future: wait, or check the clocks")
		}
	}
	return expiry.Time(), nil
}

// roleOf returns the first of the configured roles that a token names.
func (i *Issuer) roleOf(c claims) (string, error) {
	name := i.config.RolesClaim
	named, err := claim[josejwt.Audience](c, name, "text or a list of texts")
	if err != nil {
		return "", err
	}
	if name == "scope" || name == "scp" { // which OAuth writes with spaces between
		named = strings.Fields(strings.Join(named, " "))
	}
	if first := slices.IndexFunc(i.config.Roles, named.Contains); first >= 0 {
		return i.config.Roles[first], nil
	}
	return "", refuse(name, "names no role that this broker lets a token have: ask for one of those in its jwt.roles")
}

// claims are a token's, by their exact names.
type claims map[string]json.RawMessage

// find returns the claim of that name, or else one that dots lead to, or nil.
func (c claims) find(name string) json.RawMessage {
	if value, ok := c[name]; ok {
		return value
	}
	outer, rest, dotted := strings.Cut(name, ".")
	var inner claims
	if !dotted || json.Unmarshal(c[outer], &inner) != nil {
		return nil
	}
	return inner.find(rest)
}

// claim reads one that a token must have. Form says what a T is.
func claim[T any](c claims, name, form string) (value T, _ error) {
	text := c.find(name)
	if text == nil || string(text) == "null" {
		return value, refuse(name, "is missing: have the issuer add it")
	}
	if json.Unmarshal(text, &value) != nil {
		return value, refuse(name, "is not %s: have the issuer mend it", form)
	}
	return value, nil
}

func refuse(name, problem string, args ...any) error {
	return api.ErrUnauthenticated.Withf("the token's claim %q %s", name, fmt.Sprintf(problem, args...))
}

package server

import (
	"reflect"

	"github.com/fanlog/fanlog/internal/broker/auth/jwt"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// JWT says whose JSON Web Tokens log in. Their users are named "jwt:NAME".
type JWT struct {
	// Issuer is what a token must have as "iss", and Audience what it must have in "aud". Both are required.
	Issuer, Audience string
	// Roles are those that a token may name, and are required. Of several, it gets the first in this list.
	Roles []string
	// RolesClaim ("roles") and UserClaim ("sub") name the claims. Dots lead into objects.
	RolesClaim, UserClaim string
	// By default the keys are found by OpenID Connect Discovery at the Issuer. In its place they may
	// be at JWKSURL; in the file Key, as PEM or a JWK set; or be a shared Secret. CA is a PEM
	// file of the authorities for the provider's certificate.
	JWKSURL, CA, Key, Secret string
}

type fileJWT struct {
	Issuer     string   `json:"issuer"`
	Audience   string   `json:"audience"`
	Roles      []string `json:"roles"`
	RolesClaim string   `json:"roles_claim"`
	UserClaim  string   `json:"user_claim"`
	JWKSURL    string   `json:"jwks_url"`
	CA         filePath `json:"ca"`
	Key        filePath `json:"key"`
	Secret     string   `json:"secret"`
}

type fileAudit struct {
	Retention      jsonform.Duration `json:"retention"`
	RetentionBytes jsonform.Size     `json:"retention_bytes"`
}

// trustIssuer prepares for the logins by JWT, if there are to be any.
func (c *Config) trustIssuer() error {
	if reflect.ValueOf(c.JWT).IsZero() {
		return nil
	}
	issuer, err := jwt.New(jwt.Config(c.JWT), c.Logger)
	if err == nil && c.Auth != AuthOff {
		c.Auth, c.issuer = AuthRequired, issuer
	}
	return err
}

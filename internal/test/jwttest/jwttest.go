// Package jwttest is an OpenID provider for tests, on loopback.
package jwttest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

// Audience is that of the provider's tokens.
const Audience = "fanlog"

// Claims are a token's. One that is nil is left out.
type Claims = map[string]any

// Provider publishes one key.
type Provider struct {
	URL string
	// Down makes it answer 503.
	Down atomic.Bool
	// Requests counts all that it gets.
	Requests atomic.Int64

	t   testing.TB
	key atomic.Pointer[jose.JSONWebKey]
}

// Start returns one that runs until the test ends.
func Start(t testing.TB) *Provider {
	p := &Provider{t: t}
	p.Rotate()
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	p.URL = server.URL
	return p
}

func (p *Provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.Requests.Add(1)
	switch {
	case p.Down.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.URL.Path == "/.well-known/openid-configuration":
		_ = json.NewEncoder(w).Encode(Claims{"issuer": p.URL, "jwks_uri": p.URL + "/keys"}) // the client may have gone
	default:
		_ = json.NewEncoder(w).Encode(Claims{"keys": []any{Claims{"kty": "unheard of"}, p.key.Load().Public()}})
	}
}

// Rotate replaces its key.
func (p *Provider) Rotate() { p.key.Store(NewKey(p.t)) }

// Token returns one of ana, an admin, for an hour, unless the changes say otherwise.
func (p *Provider) Token(changes Claims) string {
	return Sign(p.t, jose.ES256, p.key.Load(), p.URL, changes)
}

// NewKey returns a private one, with an id.
func NewKey(t testing.TB) *jose.JSONWebKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	return &jose.JSONWebKey{Key: key, KeyID: rand.Text(), Use: "sig"}
}

// Sign is [Provider.Token] for any key and issuer.
func Sign(t testing.TB, algorithm jose.SignatureAlgorithm, key *jose.JSONWebKey, issuer string, changes Claims) string {
	claims := Claims{"iss": issuer, "aud": Audience, "sub": "ana", "roles": []string{"admin"}, "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, nil)
	if err != nil {
		t.Fatal(err)
	}
	token, err := jwt.Signed(signer).Claims(claims).Serialize()
	if err != nil {
		t.Fatal(err)
	}
	return token
}

package access

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// tokenPrefix lets people and secret scanners know a token when they see one.
const tokenPrefix = "flt_"

// Digest is all that is stored of a token. The token is random and long, so a
// fast hash will do.
type Digest string

// NewToken returns a new secret.
func NewToken() string { return tokenPrefix + strings.ToLower(rand.Text()) }

// LooksLikeToken reports whether a password may be a token in its place.
func LooksLikeToken(secret string) bool { return strings.HasPrefix(secret, tokenPrefix) }

// DigestOf hashes a token.
func DigestOf(token string) Digest {
	sum := sha256.Sum256([]byte(token))
	return Digest(sum[:])
}

// ID is the name by which a token is listed and revoked.
func (d Digest) ID() string { return hex.EncodeToString([]byte(d[:min(len(d), 6)])) }

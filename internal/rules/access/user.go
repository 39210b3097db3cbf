package access

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"unicode"

	"github.com/fanlog/fanlog/api"
)

// CheckUser reports what is wrong with a user, whatever else exists. It quotes no secret.
func CheckUser(u api.UserConfig) error {
	switch {
	case u.Name == "":
		return api.ErrInvalid.Withf("the user's name is empty: give one")
	case strings.ContainsAny(u.Name, ":/") || strings.TrimSpace(u.Name) != u.Name:
		// A colon ends the name in a Basic login, and a slash would make $user two levels.
		return api.ErrInvalid.Withf(`the user's name %.256q has a ":", a "/" or a space at one end: choose one without`, u.Name)
	case strings.ContainsFunc(u.Name, unicode.IsControl):
		return api.ErrInvalid.Withf("the user's name %.256q has a control character: use plain text", u.Name)
	case u.Password != "" && u.PasswordHash != "":
		return api.ErrInvalid.Withf("user %.256q has both password and password_hash: give one or the other", u.Name)
	case len(u.Password) > MaxPasswordBytes:
		return api.ErrTooLarge.Withf("the password of user %.256q is past the limit of %d bytes: shorten it", u.Name, MaxPasswordBytes)
	case u.PasswordHash != "":
		if err := Hash(u.PasswordHash).Check(); err != nil {
			return api.ErrInvalid.Withf("user %.256q: %v", u.Name, err)
		}
	}
	return nil
}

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

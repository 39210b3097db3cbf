package access

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"strings"

	"golang.org/x/crypto/argon2"
	"golang.org/x/crypto/bcrypt"

	"github.com/fanlog/fanlog/api"
)

// MaxPasswordBytes bounds a password.
const MaxPasswordBytes = 1024

// Hash is a hashed password, in the text that other tools write too:
//
//	$argon2id$v=19$m=KiB,t=passes,p=lanes$salt$key    base64 without padding
//	$2b$cost$...                                      bcrypt, also $2a$ and $2y$
type Hash string

// The most that a hash from elsewhere may make one login cost.
const (
	maxArgonKiB    = 256 << 10
	maxArgonPasses = 10
	maxBcryptCost  = 14
)

type argonHash struct {
	kib, passes uint32
	lanes       uint8
	salt, key   []byte
}

const argonSettings = "m=%d,t=%d,p=%d"

// newArgonHash has a random salt, and a key that no password gives.
func newArgonHash() argonHash {
	h := argonHash{kib: 19 << 10, passes: 2, lanes: 1, salt: make([]byte, 16), key: make([]byte, 32)}
	_, _ = rand.Read(h.salt) // it never fails
	return h
}

func (h argonHash) derive(password string) []byte {
	return argon2.IDKey([]byte(password), h.salt, h.passes, h.kib, h.lanes, uint32(len(h.key)))
}

// HashPassword is slow on purpose.
func HashPassword(password string) Hash {
	h, text := newArgonHash(), base64.RawStdEncoding.EncodeToString
	return Hash(fmt.Sprintf("$argon2id$v=19$"+argonSettings+"$%s$%s", h.kib, h.passes, h.lanes, text(h.salt), text(h.derive(password))))
}

func (h Hash) parseArgon() (a argonHash, ok bool) {
	rest, ok := strings.CutPrefix(string(h), "$argon2id$v=19$")
	fields := strings.Split(rest, "$")
	if !ok || len(fields) != 3 {
		return a, false
	}
	_, err := fmt.Sscanf(fields[0], argonSettings, &a.kib, &a.passes, &a.lanes)
	if err == nil {
		a.salt, err = base64.RawStdEncoding.DecodeString(fields[1])
	}
	if err == nil {
		a.key, err = base64.RawStdEncoding.DecodeString(fields[2])
	}
	return a, err == nil && a.passes > 0 && a.lanes > 0 && len(a.salt) >= 8 && len(a.key) >= 16 && len(h) <= MaxPasswordBytes
}

// Check reports why h cannot be used, without quoting it.
func (h Hash) Check() error {
	const bcryptLength = 60
	h = h.withoutSCRAM()
	a, isArgon := h.parseArgon()
	cost, err := bcrypt.Cost([]byte(h))
	switch {
	case !isArgon && (err != nil || len(h) != bcryptLength):
		return api.ErrInvalid.Withf(`password_hash is neither an Argon2id nor a bcrypt hash: make one with "fanlog user hash", or give password instead`)
	case isArgon && (a.kib > maxArgonKiB || a.passes > maxArgonPasses), cost > maxBcryptCost:
		return api.ErrInvalid.Withf("password_hash would make each login too costly: keep Argon2id to m=%d and t=%d, or bcrypt to cost %d", maxArgonKiB, maxArgonPasses, maxBcryptCost)
	}
	return nil
}

// Matches reports whether h is the hash of the password. The empty hash matches
// none, and takes as long as any other to say so.
func (h Hash) Matches(password string) bool {
	h = h.withoutSCRAM()
	a, isArgon := h.parseArgon()
	if h == "" {
		a = newArgonHash()
	} else if !isArgon {
		return bcrypt.CompareHashAndPassword([]byte(h), []byte(password)) == nil
	}
	return subtle.ConstantTimeCompare(a.derive(password), a.key) == 1
}

package access

import (
	"strings"
	"time"
)

// Claims are what a JWT says of its holder.
type Claims struct {
	// User is from [JWTUser].
	User, Role string
	Expires    time.Time
}

// JWTRealm and a colon start the name of each user of a JWT. No local user's name has a colon.
const JWTRealm = "jwt"

// nameEscaper keeps a name to one level of a topic, and to one part of a name such as "inbox:$user:1".
var nameEscaper = strings.NewReplacer("%", "%25", ":", "%3A", "/", "%2F")

// JWTUser returns the name under which the broker knows a provider's user.
func JWTUser(name string) string { return JWTRealm + ":" + nameEscaper.Replace(name) }

// IsJWTUser reports whether a name is from [JWTUser].
func IsJWTUser(name string) bool { return strings.HasPrefix(name, JWTRealm+":") }

// LooksLikeJWT reports whether a secret has three parts, of which the first is a JSON object in base64.
func LooksLikeJWT(secret string) bool {
	return strings.Count(secret, ".") == 2 && (strings.HasPrefix(secret, "ey") || strings.HasPrefix(secret, "ew"))
}

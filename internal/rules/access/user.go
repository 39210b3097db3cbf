package access

import (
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

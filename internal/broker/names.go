package broker

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/fanlog/fanlog/api"
)

// checkName checks the name of a queue, a group or a consumer: any text that
// can be shown on one line.
func (b *Broker) checkName(what, name string) error {
	switch limit := b.options.Limits.NameBytes; {
	case name == "":
		return api.ErrInvalid.Withf("the %s's name is empty: give one", what)
	case len(name) > limit:
		return api.ErrTooLarge.Withf("the %s's name has %d bytes, past the limit name_bytes of %d: shorten it", what, len(name), limit)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return api.ErrInvalid.Withf("the %s's name %q has a control character or is not UTF-8: use plain text", what, name)
	case name == "." || name == "..":
		return api.ErrInvalid.Withf("a %s cannot be named %q, which has a meaning in paths: choose another name", what, name)
	}
	return nil
}

// checkPlainName checks the name of a created topic or a namespace, which must
// also do as part of a file's name.
func (b *Broker) checkPlainName(what, name string) error {
	if err := b.checkName(what, name); err != nil {
		return err
	}
	for _, r := range name {
		if r >= utf8.RuneSelf || (!unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '_' && r != '.') {
			return api.ErrInvalid.Withf(`the %s's name %q has %q: use only letters, digits, "-", "_" and "."`, what, name, r)
		}
	}
	return nil
}

// resolveLimit checks how many messages a call asks for.
func resolveLimit(limit, fallback int) (int, error) {
	switch {
	case limit < 0:
		return 0, api.ErrInvalid.Withf("limit cannot be %d: it must not be negative", limit)
	case limit > api.MaxPull:
		return 0, api.ErrTooLarge.Withf("limit cannot be %d: one call gives at most %d messages", limit, api.MaxPull)
	case limit == 0:
		return fallback, nil
	}
	return limit, nil
}

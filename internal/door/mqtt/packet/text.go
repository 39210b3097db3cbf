package packet

import (
	"math"
	"strings"
	"unicode"
	"unicode/utf8"
)

// isText reports whether s can be a string of the protocol.
func isText(s string) bool {
	return len(s) <= math.MaxUint16 && strings.IndexByte(s, 0) < 0 && utf8.ValidString(s)
}

// Carries reports whether every client takes s as a string. One may count a control
// character or a non-character as a malformed packet, and many do (section 1.5.4).
func Carries(s string) bool {
	for i := range len(s) {
		if s[i] < ' ' || s[i] > '~' {
			return isText(s) && !strings.ContainsFunc(s[i:], isDisallowed)
		}
	}
	return len(s) <= math.MaxUint16
}

func isDisallowed(r rune) bool {
	return unicode.IsControl(r) || unicode.Is(unicode.Noncharacter_Code_Point, r)
}

// HasWildcard reports whether a topic has a character that MQTT keeps for filters.
func HasWildcard(topic string) bool {
	return strings.IndexByte(topic, '+') >= 0 || strings.IndexByte(topic, '#') >= 0
}

// carried returns those of a [Message]'s properties that every client takes.
func carried(properties string) (kept []byte) {
	r := reader{data: []byte(properties), version: V5}
	r.eachProperty(ofMessage, func(p property) {
		if Carries(p.key) && Carries(p.text) {
			kept = append(kept, p.encoded...)
		}
	})
	return kept
}

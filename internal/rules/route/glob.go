package route

import "strings"

// matchGlob matches as Redis does, byte by byte: "*" is any bytes, "?" is one,
// "[a-c]" and "[^a-c]" are one of a class, and "\" makes the next byte plain.
//
// After a mismatch only the latest "*" takes one more byte, because it can make
// up for whatever an earlier one might have taken. That bounds the work by the
// product of the two lengths.
func matchGlob(pattern, topic string) bool {
	var afterStar, untried string
	starred := false
	for topic != "" {
		if pattern != "" && pattern[0] == '*' {
			pattern = pattern[1:]
			if pattern == "" {
				return true
			}
			starred, afterStar, untried = true, pattern, topic
			continue
		}
		if rest, ok := matchByte(pattern, topic[0]); ok {
			pattern, topic = rest, topic[1:]
			continue
		}
		if !starred {
			return false
		}
		untried = untried[1:]
		pattern, topic = afterStar, untried
	}
	return strings.TrimLeft(pattern, "*") == ""
}

// matchByte matches c with the start of the pattern, which is not a "*".
func matchByte(pattern string, c byte) (rest string, ok bool) {
	switch {
	case pattern == "":
		return "", false
	case pattern[0] == '?':
		return pattern[1:], true
	case pattern[0] == '[':
		return matchClass(pattern[1:], c)
	case pattern[0] == '\\' && len(pattern) > 1:
		return pattern[2:], pattern[1] == c
	}
	return pattern[1:], pattern[0] == c
}

// matchClass reads what follows a "[". It keeps Redis's quirks: the pattern's
// end closes a class, "]" can end a range, a range may run backwards, and its
// bytes are signed, as C's char is on x86.
func matchClass(class string, c byte) (rest string, ok bool) {
	class, negated := strings.CutPrefix(class, "^")
	found := false
	for class != "" {
		switch {
		case class[0] == ']':
			return class[1:], found != negated
		case class[0] == '\\' && len(class) > 1:
			found = found || class[1] == c
			class = class[2:]
		case len(class) > 2 && class[1] == '-':
			a, b := int8(class[0]), int8(class[2])
			found = found || min(a, b) <= int8(c) && int8(c) <= max(a, b)
			class = class[3:]
		default:
			found = found || class[0] == c
			class = class[1:]
		}
	}
	return "", found != negated
}

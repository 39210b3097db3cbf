package selector

import (
	"cmp"
	"strconv"
	"strings"
)

// decimal is a number as it was written, so that none is rounded: sign × 0.digits × 10^point.
// Its digits are those of head and then of tail, and start with no zero.
type decimal struct {
	sign       int
	head, tail string
	point      int64
}

// parseDecimal reads a number such as 12, -0.5 or 1e6, which may have spaces around it.
func parseDecimal(text string) (d decimal, ok bool) {
	text, d.sign = strings.TrimSpace(text), 1
	if text != "" && (text[0] == '-' || text[0] == '+') {
		if text[0] == '-' {
			d.sign = -1
		}
		text = text[1:]
	}
	d.head, text = cutDigits(text)
	if text != "" && text[0] == '.' {
		d.tail, text = cutDigits(text[1:])
	}
	exponent, ok := parseExponent(text)
	if !ok || len(d.head)+len(d.tail) == 0 {
		return decimal{}, false
	}
	d.head = strings.TrimLeft(d.head, "0")
	d.point = exponent + int64(len(d.head))
	if d.head == "" {
		significant := strings.TrimLeft(d.tail, "0")
		d.point -= int64(len(d.tail) - len(significant))
		d.tail = significant
	}
	if d.head == "" && d.tail == "" {
		return decimal{}, true
	}
	return d, true
}

func cutDigits(text string) (digits, rest string) {
	n := 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return text[:n], text[n:]
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// parseExponent reads all that follows a number's digits.
func parseExponent(text string) (exponent int64, ok bool) {
	if text == "" || (text[0] != 'e' && text[0] != 'E') {
		return 0, text == ""
	}
	exponent, err := strconv.ParseInt(text[1:], 10, 32)
	return exponent, err == nil
}

func (d decimal) digit(i int) byte {
	switch {
	case i < len(d.head):
		return d.head[i]
	case i < len(d.head)+len(d.tail):
		return d.tail[i-len(d.head)]
	}
	return '0'
}

func (d decimal) compare(other decimal) int {
	if d.sign != other.sign {
		return cmp.Compare(d.sign, other.sign)
	}
	order := cmp.Compare(d.point, other.point)
	for i, digits := 0, max(len(d.head)+len(d.tail), len(other.head)+len(other.tail)); order == 0 && i < digits; i++ {
		order = cmp.Compare(d.digit(i), other.digit(i))
	}
	return d.sign * order
}

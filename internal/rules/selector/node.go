package selector

import (
	"slices"
	"strings"
)

// truth is ordered so that AND is the least of its parts, and OR the greatest.
type truth uint8

const (
	no truth = iota
	unknown
	yes
)

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

type kind uint8

const (
	allOf kind = iota
	anyOf
	negation
	comparison
	isNull
	isIn
	isLike
)

// orders is a set of the ways in which two operands can compare.
type orders uint8

const (
	less orders = 1 << iota
	equal
	greater
)

// node is a part of a condition. It is no interface, since a call of one would move each message to the heap.
type node struct {
	kind  kind
	parts []node // of allOf, anyOf and negation

	left, right *operand
	accepts     orders
	list        *list
	pattern     pattern
}

// list is the literals of an IN, sorted.
type list struct {
	texts   []string
	numbers []decimal
}

func (n *node) test(m *Message) truth {
	switch n.kind {
	case allOf:
		result := yes
		for i := 0; i < len(n.parts) && result != no; i++ {
			result = min(result, n.parts[i].test(m))
		}
		return result
	case anyOf:
		result := no
		for i := 0; i < len(n.parts) && result != yes; i++ {
			result = max(result, n.parts[i].test(m))
		}
		return result
	case negation:
		return yes - n.parts[0].test(m)
	}
	m.Work++
	text, present := n.left.read(m)
	switch {
	case n.kind == isNull:
		return truthOf(!present)
	case !present:
		return unknown
	case n.kind == isIn:
		return n.list.has(text)
	case n.kind == isLike:
		m.Work += len(n.pattern) - 1
		return truthOf(n.pattern.matches(text))
	}
	order, ok := compare(text, n.right, m)
	if !ok {
		return unknown
	}
	return truthOf(n.accepts&(less<<(order+1)) != 0)
}

// compare orders text and the right side of a test. That is the literal, if only one side is, and
// so decides how. Two parts of a message compare as numbers if both are.
func compare(text string, right *operand, m *Message) (order int, ok bool) {
	switch right.source {
	case textLiteral:
		return strings.Compare(text, right.text), true
	case numberLiteral:
		m.Work += len(right.text) / BytesInStep
		number, ok := parseDecimal(text)
		return number.compare(right.number), ok
	case boolLiteral:
		if strings.EqualFold(text, right.text) {
			return 0, true
		}
		return 1, strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
	}
	other, present := right.read(m)
	a, isNumber := parseDecimal(text)
	if b, otherIsNumber := parseDecimal(other); isNumber && otherIsNumber {
		return a.compare(b), true
	}
	return strings.Compare(text, other), present
}

func (l *list) has(text string) truth {
	if _, found := slices.BinarySearch(l.texts, text); found || len(l.numbers) == 0 {
		return truthOf(found)
	}
	number, ok := parseDecimal(text)
	if !ok {
		return unknown
	}
	_, found := slices.BinarySearchFunc(l.numbers, number, decimal.compare)
	return truthOf(found)
}

package selector

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// parser reads this grammar, whose keywords may be in either case:
//
//	condition  all { OR all }
//	all        factor { AND factor }
//	factor     NOT factor | "(" condition ")" | operand test
//	test       comparator operand | IS [NOT] NULL | [NOT] BETWEEN operand AND operand |
//	           [NOT] IN "(" literal { "," literal } ")" | [NOT] LIKE text [ESCAPE text]
//	operand    literal | header | $field | $value { "." name }
type parser struct {
	scanner
	scope     Scope
	depth     int
	condition Condition
}

var (
	keywords    = []string{"AND", "OR", "NOT", "IS", "NULL", "BETWEEN", "IN", "LIKE", "ESCAPE"}
	comparators = map[string]orders{
		"=": equal, "<>": less | greater, "!=": less | greater, "<": less, "<=": less | equal, ">": greater, ">=": greater | equal,
	}
)

func parse(text string, scope Scope) (*Condition, error) {
	p := parser{scanner: scanner{source: text}, scope: scope, condition: Condition{text: text}}
	p.take()
	for at, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[at:], string(utf8.RuneError)) {
			p.fail(at, "this is not UTF-8")
		}
	}
	p.condition.root = p.either()
	if p.token.kind != end {
		p.expected("AND, OR or the end")
	}
	if p.err != nil {
		return nil, p.err
	}
	return new(p.condition), nil
}

func (p *parser) either() node { return p.series(anyOf, "OR", p.all) }
func (p *parser) all() node    { return p.series(allOf, "AND", p.factor) }

func (p *parser) series(k kind, keyword string, part func() node) node {
	parts := []node{part()}
	for p.accept(keyword) {
		parts = append(parts, part())
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return node{kind: k, parts: parts}
}

func (p *parser) factor() node {
	if p.depth > maxDepth {
		p.fail(p.token.from, "brackets and NOTs are more than %d deep: simplify it", maxDepth)
	}
	p.depth++
	defer func() { p.depth-- }()
	switch {
	case p.accept("NOT"):
		return negatedIf(true, p.factor())
	case p.accept("("):
		n := p.either()
		p.expect(")", `AND, OR or ")"`)
		return n
	}
	return p.test(p.operand())
}

func negatedIf(negated bool, n node) node {
	if !negated {
		return n
	}
	if n.kind == negation {
		return n.parts[0]
	}
	return node{kind: negation, parts: []node{n}}
}

func (p *parser) test(left *operand) node {
	if accepts, ok := comparators[p.token.text]; ok && p.token.kind == symbol {
		p.take()
		return p.comparison(left, accepts)
	}
	if p.accept("IS") {
		negated := p.accept("NOT")
		p.expect("NULL", "NULL or NOT NULL")
		return negatedIf(negated, p.count(1, node{kind: isNull, left: left}))
	}
	switch negated := p.accept("NOT"); {
	case p.accept("BETWEEN"):
		low := p.comparison(left, greater|equal)
		p.expect("AND", "the AND of BETWEEN")
		return negatedIf(negated, node{kind: allOf, parts: []node{low, p.comparison(left, less|equal)}})
	case p.accept("IN"):
		return negatedIf(negated, p.count(1, node{kind: isIn, left: left, list: p.list()}))
	case p.accept("LIKE"):
		pattern := p.pattern()
		return negatedIf(negated, p.count(len(pattern), node{kind: isLike, left: left, pattern: pattern}))
	case negated:
		p.expected("IN, LIKE or BETWEEN")
	default:
		p.expected("=, <>, <, <=, >, >=, IN, LIKE, BETWEEN or IS")
	}
	return node{}
}

// comparison reads the right side, and turns the test round if the left is to decide how they compare.
func (p *parser) comparison(left *operand, accepts orders) node {
	at := p.token.from
	right := p.operand()
	if (left.isLiteral() && !right.isLiteral()) || (left.isLiteral() && right.source == textLiteral) {
		left, right, accepts = right, left, accepts&equal|accepts&less<<2|accepts&greater>>2
	}
	if right.source == boolLiteral && accepts != equal && accepts != less|greater {
		p.fail(at, "TRUE and FALSE have no order: use = or <>")
	}
	return p.count(1, node{kind: comparison, left: left, right: right, accepts: accepts})
}

// count adds a node that has just been read to the condition's tests.
func (p *parser) count(tests int, n node) node {
	p.condition.tests += tests
	for _, side := range []*operand{n.left, n.right} {
		if side != nil && side.source == fromValue {
			p.condition.valueTests++
		}
	}
	if p.condition.tests > MaxTests {
		p.fail(p.taken, "this passes the limit of %d tests: use IN for a list of values", MaxTests)
	}
	return n
}

func (p *parser) list() *list {
	l := new(list)
	p.expect("(", `the "(" of a list`)
	for more := true; more; more = p.accept(",") {
		switch p.token.kind {
		case quotedText:
			l.texts = append(l.texts, p.take().text)
		case numeral:
			l.numbers = append(l.numbers, p.operand().number)
		default:
			p.expected("a number, or text in single quotes")
		}
	}
	p.expect(")", `"," or ")"`)
	slices.Sort(l.texts)
	slices.SortFunc(l.numbers, decimal.compare)
	return l
}

func (p *parser) pattern() pattern {
	if p.token.kind != quotedText {
		p.expected("a pattern in single quotes")
	}
	text, escape := p.take(), rune(noEscape)
	if p.accept("ESCAPE") {
		if p.token.kind != quotedText || utf8.RuneCountInString(p.token.text) != 1 {
			p.expected("one character in single quotes")
		}
		escape, _ = utf8.DecodeRuneInString(p.take().text)
	}
	compiled, err := compilePattern(text.text, escape)
	if err != nil {
		p.fail(text.from, "%v", err)
	}
	return compiled
}

func (p *parser) operand() *operand {
	t := p.token
	o := &operand{source: fromHeader, text: t.text}
	switch upper := strings.ToUpper(t.text); {
	case t.kind == quotedText:
		o.source = textLiteral
	case t.kind == numeral:
		o.source, o.number = numberLiteral, p.number(t)
	case t.kind == quotedName && t.text != "":
	case t.kind == word && upper == "NULL":
		p.fail(t.from, "nothing compares with NULL: use IS NULL or IS NOT NULL")
	case t.kind != word || slices.Contains(keywords, upper):
		p.expected("a header's name, a number, or text in single quotes")
	case upper == "TRUE" || upper == "FALSE":
		o.source = boolLiteral
	case t.text[0] == '$':
		p.ownField(o)
	}
	p.take()
	if !o.isLiteral() && p.err == nil {
		o.spelling = p.source[t.from:p.taken]
		p.condition.reads = append(p.condition.reads, *o)
	}
	return o
}

func (p *parser) number(t token) decimal {
	number, ok := parseDecimal(t.text)
	if !ok {
		p.fail(t.from, "%.40q is not a number: put text in single quotes, and such a header's name in double quotes", t.text)
	}
	return number
}

// ownField reads a name that starts with "$", and leaves its last token to be taken.
func (p *parser) ownField(o *operand) {
	at := p.token.from
	name, path, hasPath := strings.Cut(p.token.text, ".")
	field, known := ownFields[strings.ToLower(name)]
	o.source = field
	switch {
	case !known || (hasPath && field != fromValue):
		p.fail(at, "%.40q is not a field: use $topic, $key, $priority, $from, $reply_to, $correlation_id or $value", p.token.text)
	case field == fromValue && p.scope == WithoutValue:
		p.fail(at, "a queue's selector cannot read $value: have the publisher put what it needs in a header")
	case hasPath:
		o.path = p.path(path)
	}
}

// path reads the names after $value. After a dot, a name may be in double quotes.
func (p *parser) path(bare string) (names []string) {
	for p.err == nil {
		parts := strings.Split(bare, ".")
		last := len(parts) - 1
		quoted := parts[last] == "" && strings.HasPrefix(p.source[p.token.to:], `"`)
		if slices.Contains(parts[:last], "") || (parts[last] == "" && !quoted) {
			p.fail(p.token.from, "a name is missing after a dot: write a path as $value.order.id")
		}
		if !quoted {
			return append(names, parts...)
		}
		p.take()
		names = append(append(names, parts[:last]...), p.token.text)
		rest, more := strings.CutPrefix(p.source[p.token.to:], ".")
		if !more {
			break
		}
		bare = rest[:span(rest, inWord)]
		p.token.to += 1 + len(bare)
	}
	return names
}

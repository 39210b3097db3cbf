package selector

import (
	"errors"
	"math/big"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/fanlog/fanlog/api"
)

func order() *Message {
	m := &Message{
		Topic: "orders/eu/created", Key: []byte("k1"), Priority: 7, CorrelationID: "c",
		Value: []byte(`{"order":{"id":9007199254740993,"paid":true,"note":null,"a b":{"c":"é\n"}},"items":[{"sku":"x"},{"sku":"y"}]}`),
	}
	for _, pair := range []string{"region=eu", "region=us", "amount=150", "limit=99.5", "big=18446744073709551617", "content-type=it's 5%", "urgent=True", "empty=", "in=1"} {
		name, value, _ := strings.Cut(pair, "=")
		m.Headers = append(m.Headers, api.Header{Key: name, Value: value})
	}
	return m
}

var verdicts = map[truth][]string{
	yes: {
		`region = 'eu' AND amount > 100 OR type IN ('a', 'b')`, `region='us' and amount<1 or amount=1.5e2`, `100 < amount`, `amount > limit`,
		`amount < '2'`, `big > 18446744073709551616`, `amount BETWEEN 150 AND 150.0`, `amount NOT BETWEEN -1 AND +.5`, `amount IN (1, 0150, 'x')`,
		`region NOT IN ('us')`, `content-type LIKE '_t''s%!%' ESCAPE '!'`, `"in" = 1`, `urgent = TRUE`, `FALSE <> urgent`, `empty = ''`,
		`type IS NULL`, `empty IS NOT NULL`, `NOT (type = 1 AND amount = 1)`, `not not region != 'us'`, `$topic LIKE 'orders/%/cr_ated'`,
		`$key = 'k1' AND $priority >= 7 AND $from IS NULL AND $correlation_id = 'c'`, `$value LIKE '%"sku"%'`, `$value.order.id = 9007199254740993`,
		`$value.order.paid = true`, `$value.order.note IS NULL`, `$value.items.1.sku = 'y'`, `$value.order."a b".c LIKE 'é_'`, `$value.order.id.x IS NULL`,
	},
	no: {
		`region = 'us'`, `region = 'EU'`, `big = 18446744073709551616`, `$value.order.id = 9007199254740992`, `type = 1 AND amount = 1`,
		`(region = 'eu' OR amount = 150) AND limit = 1`, `region LIKE 'e'`, `region LIKE 'eu%u'`, `amount <= -150`,
	},
	unknown: {
		`type = 'a'`, `type <> 'a'`, `NOT type = 'a'`, `type NOT IN ('a')`, `type NOT LIKE '%'`, `region > 1`, `region NOT IN (1)`,
		`type = 1 OR amount = 1`, `region = type`, `region = TRUE`, `$value.items.2.sku = 'y'`,
	},
}

func TestLogicHasThreeValues(t *testing.T) {
	for want, texts := range verdicts {
		for _, text := range texts {
			c, err := Compile(text, WithValue)
			if err != nil {
				t.Errorf("%s: %v", text, err)
			} else if c.root.test(order()) != want || c.Selects(order()) != (want == yes) {
				t.Errorf("%s: %s", text, c.Explain(order()))
			}
		}
	}
}

func TestAMistakeNamesItsColumn(t *testing.T) {
	for text, want := range map[string]string{
		` `:                      "column 2: expected a header's name",
		`region =`:               "column 9: expected a header's name",
		`region`:                 "column 7: expected =",
		`region == 'eu'`:         `column 8: expected =, <>`,
		`région = 'eu`:           "column 10: this ' is never closed",
		`a = 1 b = 2`:            `column 7: expected AND, OR or the end, but found "b"`,
		"a = 1 AND\n  (b = 2":    `line 2, column 9: expected AND, OR or ")"`,
		`a = NULL`:               "column 5: nothing compares with NULL",
		`a IN ()`:                "column 7: expected a number",
		`a IN ("x")`:             "column 7: expected a number",
		`a = 1x`:                 `column 5: "1x" is not a number`,
		`a BETWEEN 1 OR 2`:       "column 13: expected the AND",
		`a LIKE 'x!' ESCAPE '!'`: "column 8: the pattern ends",
		`$nope = 1`:              `column 1: "$nope" is not a field`,
		`a = $value.id`:          "column 5: a queue's selector cannot read $value",
		`a > TRUE`:               "column 5: TRUE and FALSE have no order",
		"a = '\xff'":             "column 6: this is not UTF-8",

		strings.Repeat("(", 100):                     "column 34: brackets",
		strings.Repeat("a=1 OR ", MaxTests) + "a=1":  "limit of 128 tests",
		"a LIKE '%" + strings.Repeat("_", 65) + "%'": "more than 64 characters",
		"a LIKE '" + strings.Repeat("%a", 200) + "'": "limit of 128 tests",
	} {
		if _, err := Compile(text, WithoutValue); !errors.Is(err, api.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50q: got %v, want %s", text, err, want)
		}
	}
	if _, err := Compile(strings.Repeat(" ", MaxBytes+1), WithValue); !errors.Is(err, api.ErrTooLarge) {
		t.Errorf("a long selector: %v", err)
	}
}

func TestAPatternThatWouldBacktrackReadsItsTextOnce(t *testing.T) {
	c, err := Compile("$value LIKE '"+strings.Repeat("%a_a", 100)+"%a_b%'", WithValue)
	if err != nil {
		t.Fatal(err)
	}
	m := &Message{Value: []byte(strings.Repeat("a", 1<<20))}
	if c.Selects(m) || m.Work < len(m.Value)/BytesInStep {
		t.Errorf("selected, or counted only %d steps", m.Work)
	}
}

func TestHeadersAreTestedWithoutAllocating(t *testing.T) {
	c, _ := Compile(`region IN ('eu') AND amount > 100 AND $key LIKE 'k%' AND $priority = 7`, WithoutValue)
	m := order()
	if allocations := testing.AllocsPerRun(10, func() { c.Selects(new(*m)) }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func FuzzCompile(f *testing.F) {
	for _, texts := range verdicts {
		for _, text := range texts {
			f.Add(text, order().Value)
		}
	}
	f.Fuzz(func(t *testing.T, text string, value []byte) {
		c, err := Compile(text, WithValue)
		if err != nil && len(text) <= MaxBytes && !strings.Contains(err.Error(), "column ") {
			t.Fatalf("no column: %v", err)
		}
		if c == nil {
			return
		}
		m := order()
		m.Value = value
		if opposite, err := Compile("NOT ("+text+")", WithValue); err == nil && opposite.root.test(m) != yes-c.root.test(m) {
			t.Fatalf("%s, and after NOT %s", c.Explain(m), opposite.Explain(m))
		}
	})
}

func FuzzLikeAgreesWithRegexp(f *testing.F) {
	f.Add("a%b_é%%_c", "axbbzébzécc")
	f.Add("%_a_%", "aa")
	f.Fuzz(func(t *testing.T, like, text string) {
		p, err := compilePattern(like, noEscape)
		if err != nil || !utf8.ValidString(like) || !utf8.ValidString(text) {
			t.Skip()
		}
		want := regexp.MustCompile(`^(?s:` + strings.NewReplacer("%", ".*", "_", ".").Replace(regexp.QuoteMeta(like)) + `)$`).MatchString(text)
		if p.matches(text) != want {
			t.Fatalf("%q LIKE %q is not %v", text, like, want)
		}
	})
}

func FuzzNumbersCompareExactly(f *testing.F) {
	f.Add("0.0500", "5e-2")
	f.Add("-9007199254740993", "-9007199254740992")
	f.Add("-0", "0.")
	f.Fuzz(func(t *testing.T, a, b string) {
		x, okX := parseDecimal(a)
		y, okY := parseDecimal(b)
		if !okX || !okY || max(x.point, -x.point, y.point, -y.point) > 1000 {
			t.Skip()
		}
		exactX, okX := new(big.Rat).SetString(strings.TrimSpace(a))
		exactY, okY := new(big.Rat).SetString(strings.TrimSpace(b))
		if okX && okY && x.compare(y) != exactX.Cmp(exactY) {
			t.Fatalf("%s against %s gives %d", a, b, x.compare(y))
		}
	})
}

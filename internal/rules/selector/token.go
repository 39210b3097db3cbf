package selector

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/fanlog/fanlog/api"
)

type tokenKind uint8

const (
	end tokenKind = iota
	word
	quotedName
	quotedText
	numeral
	symbol
)

type token struct {
	kind tokenKind
	// text is without quotes.
	text     string
	from, to int // in the source
}

// scanner cuts a condition into tokens. After a mistake it is at the end, so that only err needs checking.
type scanner struct {
	source string
	token  token // the next to be taken
	taken  int   // where the one before it ends
	err    error
}

// fail notes a mistake at a byte of the source.
func (s *scanner) fail(at int, format string, args ...any) {
	if s.err == nil {
		before := s.source[:at]
		place := fmt.Sprintf("column %d", 1+utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]))
		if line := 1 + strings.Count(before, "\n"); line > 1 {
			place = fmt.Sprintf("line %d, %s", line, place)
		}
		s.err = api.ErrInvalid.Withf("where has a mistake at %s: %s", place, fmt.Sprintf(format, args...))
	}
	s.token = token{kind: end, from: len(s.source), to: len(s.source)}
}

// expected fails at the next token.
func (s *scanner) expected(what string) {
	if t := s.token; t.kind == end {
		s.fail(t.from, "expected %s, but the selector ends", what)
	} else {
		s.fail(t.from, "expected %s, but found %.40q", what, s.source[t.from:t.to])
	}
}

// take returns the next token, and moves on.
func (s *scanner) take() token {
	t := s.token
	s.taken = t.to
	s.scan(len(s.source) - len(strings.TrimLeftFunc(s.source[t.to:], unicode.IsSpace)))
	return t
}

// accept takes the next token if it is that symbol or keyword.
func (s *scanner) accept(text string) bool {
	found := (s.token.kind == word || s.token.kind == symbol) && strings.EqualFold(s.token.text, text)
	if found {
		s.take()
	}
	return found
}

func (s *scanner) expect(text, what string) {
	if !s.accept(text) {
		s.expected(what)
	}
}

func (s *scanner) scan(at int) {
	rest := s.source[at:]
	first, size := utf8.DecodeRuneInString(rest)
	kind := symbol
	switch {
	case rest == "":
		kind = end
	case first == '\'':
		s.scanQuoted(at, quotedText)
		return
	case first == '"':
		s.scanQuoted(at, quotedName)
		return
	case startsNumber(rest):
		kind, size = numeral, 1+span(rest[1:], func(r rune) bool { return inWord(r) || r == '+' })
	case first == '$' || first == '_' || unicode.IsLetter(first):
		kind, size = word, size+span(rest[size:], inWord)
	case strings.ContainsRune("<>=!", first):
		size = span(rest, func(r rune) bool { return strings.ContainsRune("<>=!", r) })
	}
	s.token = token{kind, rest[:size], at, at + size}
}

// scanQuoted reads up to the closing quote. Within, a quote is written twice.
func (s *scanner) scanQuoted(at int, kind tokenKind) {
	quote := s.source[at : at+1]
	for to := at + 1; ; to++ {
		length := strings.Index(s.source[to:], quote)
		if length < 0 {
			s.fail(at, "this %s is never closed", quote)
			return
		}
		to += length + 1
		if !strings.HasPrefix(s.source[to:], quote) {
			s.token = token{kind, strings.ReplaceAll(s.source[at+1:to-1], quote+quote, quote), at, to}
			return
		}
	}
}

func startsNumber(text string) bool {
	if text[0] == '-' || text[0] == '+' {
		text = text[1:]
	}
	text = strings.TrimPrefix(text, ".")
	return text != "" && isDigit(text[0])
}

// inWord admits "-" and ".", which many headers have in their names. There is no arithmetic to mistake them for.
func inWord(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) || r == '_' || r == '-' || r == '.'
}

// span counts the bytes at the start of text whose characters belong.
func span(text string, belongs func(rune) bool) int {
	return len(text) - len(strings.TrimLeftFunc(text, belongs))
}

package selector

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// pattern is that of a LIKE, cut at each "%". Its first piece starts the text and its last ends it. Each
// one between is taken at the first place where it fits, which never needs undoing, so a match reads the text once.
type pattern []piece

// piece has a fixed number of characters.
type piece struct {
	runes []rune
	// text is all of it, if it has no anyRune. Otherwise a piece between two others has masks.
	text  string
	masks *masks
}

const (
	// anyRune stands for "_", and noEscape for a LIKE without ESCAPE.
	anyRune, noEscape = -1, -2
	maxMaskedRunes    = 64
)

// masks has, for each character, a bit for each place of a piece that it fits.
type masks struct {
	ascii  [utf8.RuneSelf]uint64
	others map[rune]uint64
	wild   uint64
}

func compilePattern(text string, escape rune) (pattern, error) {
	p, escaped := pattern{{}}, false
	for _, r := range text {
		last := &p[len(p)-1]
		switch {
		case escaped:
			last.runes, escaped = append(last.runes, r), false
		case r == escape:
			escaped = true
		case r == '_':
			last.runes = append(last.runes, anyRune)
		case r != '%':
			last.runes = append(last.runes, r)
		case len(p) == 1 || len(last.runes) > 0:
			p = append(p, piece{})
		}
	}
	if escaped {
		return nil, errors.New("the pattern ends with its escape character: write that twice to match it")
	}
	for i := range p {
		switch piece := &p[i]; {
		case !slices.Contains(piece.runes, anyRune):
			piece.text = string(piece.runes)
		case i == 0 || i == len(p)-1:
		case len(piece.runes) > maxMaskedRunes:
			return nil, fmt.Errorf(`a part of the pattern between two "%%" has "_" and more than %d characters: shorten it`, maxMaskedRunes)
		default:
			piece.masks = masksOf(piece.runes)
		}
	}
	return p, nil
}

func masksOf(runes []rune) *masks {
	m := &masks{others: map[rune]uint64{}}
	for i, r := range runes {
		switch {
		case r == anyRune:
			m.wild |= 1 << i
		case r < utf8.RuneSelf:
			m.ascii[r] |= 1 << i
		default:
			m.others[r] |= 1 << i
		}
	}
	return m
}

func (p pattern) matches(text string) bool {
	text, ok := p[0].cutPrefix(text)
	if len(p) == 1 {
		return ok && text == ""
	}
	for i := 1; ok && i < len(p)-1; i++ {
		text, ok = p[i].cutThrough(text)
	}
	return ok && p[len(p)-1].ends(text)
}

func (p *piece) cutPrefix(text string) (rest string, ok bool) {
	if p.text != "" {
		return strings.CutPrefix(text, p.text)
	}
	for _, want := range p.runes {
		r, size := utf8.DecodeRuneInString(text)
		if size == 0 || (want != anyRune && r != want) {
			return "", false
		}
		text = text[size:]
	}
	return text, true
}

func (p *piece) ends(text string) bool {
	if p.text != "" {
		return strings.HasSuffix(text, p.text)
	}
	for _, want := range slices.Backward(p.runes) {
		r, size := utf8.DecodeLastRuneInString(text)
		if size == 0 || (want != anyRune && r != want) {
			return false
		}
		text = text[:len(text)-size]
	}
	return true
}

// cutThrough returns what follows the piece's first match. With masks it is the shift-and search:
// bit i of fits says that the last characters read fit the piece's first i+1.
func (p *piece) cutThrough(text string) (rest string, ok bool) {
	if p.masks == nil {
		_, rest, ok = strings.Cut(text, p.text)
		return rest, ok
	}
	var fits uint64
	for whole := uint64(1) << (len(p.runes) - 1); text != "" && !ok; ok = fits&whole != 0 {
		r, size := utf8.DecodeRuneInString(text)
		fits, text = (fits<<1|1)&p.masks.of(r), text[size:]
	}
	return text, ok
}

func (m *masks) of(r rune) uint64 {
	if r < utf8.RuneSelf {
		return m.wild | m.ascii[r]
	}
	return m.wild | m.others[r]
}

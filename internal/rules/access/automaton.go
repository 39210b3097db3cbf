package access

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/route"
)

// automaton is a filter of any syntax as a row of pieces that match bytes. A
// position in it is the number of pieces that lie behind.
//
//	a/*/c     a  /  (not /)...  /  c
//	a/#       a  [may end]  /  (any)...
type automaton struct {
	pieces        []piece
	skipsReserved bool
}

// piece matches one byte, or if it repeats, any number.
type piece struct {
	class   func(byte) bool // nil if it is the literal alone
	literal byte
	repeats bool
	// optional lets a topic end before this piece.
	optional bool
}

func (p *piece) accepts(c byte) bool {
	if p.class != nil {
		return p.class(c)
	}
	return c == p.literal
}

var (
	restOfLevel = piece{class: func(c byte) bool { return c != '/' }, repeats: true}
	restOfTopic = piece{class: func(byte) bool { return true }, repeats: true}
)

// fromFilter takes a filter that is valid.
func fromFilter(text string, syntax api.Syntax) (a automaton) {
	if syntax != route.SyntaxGlob {
		shape, _ := route.ShapeOf(text, syntax)
		return fromShape(shape)
	}
	for text != "" {
		var p piece
		p.repeats, p.class, text = route.CutGlob(text)
		a.pieces = append(a.pieces, p)
	}
	return a
}

func fromShape(shape route.Shape) automaton {
	a := automaton{skipsReserved: shape.SkipsReserved}
	for i, level := range shape.Levels {
		if i > 0 {
			a.pieces = append(a.pieces, piece{literal: '/', optional: level.Kind == route.RestOrNone})
		}
		for _, c := range []byte(level.Text) {
			a.pieces = append(a.pieces, piece{literal: c})
		}
		switch level.Kind {
		case route.LevelStarts:
			a.pieces = append(a.pieces, restOfLevel)
		case route.RestStarts, route.RestOrNone:
			a.pieces = append(a.pieces, restOfTopic)
		}
	}
	return a
}

// ends reports whether a topic may end at a position.
func (a *automaton) ends(at int) bool {
	for at < len(a.pieces) && a.pieces[at].repeats {
		at++
	}
	return at == len(a.pieces) || a.pieces[at].optional
}

// after returns the position that follows the piece at a position.
func (a *automaton) after(at int) int {
	if a.pieces[at].repeats {
		return at
	}
	return at + 1
}

// advance takes one byte, for an automaton that was made from levels. There a
// piece that repeats comes last or before a slash, so there is never a choice.
func (a *automaton) advance(at int, c byte, first bool) (next int, ok bool) {
	if first && c == '$' && a.skipsReserved {
		return 0, false
	}
	for ; at < len(a.pieces); at++ {
		if p := &a.pieces[at]; p.accepts(c) {
			return a.after(at), true
		} else if !p.repeats {
			break
		}
	}
	return 0, false
}

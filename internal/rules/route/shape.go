package route

import (
	"strings"

	"github.com/fanlog/fanlog/api"
)

// Level is a piece of a filter, the same in every syntax but that of globs. It
// is for those who reason about filters, and not only match them.
type Level struct {
	Kind LevelKind
	Text string
}

// LevelKind says what a [Level] matches.
type LevelKind uint8

// The kinds of level. The last two come last in a filter.
const (
	LevelIs     LevelKind = iota // one level that is the text
	LevelStarts                  // one level that starts with the text
	RestStarts                   // one or more levels that start with the text
	RestOrNone                   // zero or more levels
)

// Shape is a filter taken apart.
type Shape struct {
	Levels []Level
	// Excludes reports a leading "!".
	Excludes bool
	// SkipsReserved reports that no topic which starts with "$" matches.
	SkipsReserved bool
}

// ShapeOf takes apart a filter that is not a glob.
func ShapeOf(text string, name api.Syntax) (Shape, error) {
	syntax, err := parseSyntax(name, false)
	if err != nil {
		return Shape{}, err
	}
	f, excludes, err := parseFilter(text, syntax)
	if err != nil {
		return Shape{}, err
	}
	shape := Shape{Excludes: excludes}
	if syntax == prefix || syntax == exact {
		for level := range strings.SplitSeq(f.text, "/") {
			shape.Levels = append(shape.Levels, Level{LevelIs, level})
		}
		if last := &shape.Levels[len(shape.Levels)-1]; syntax == prefix && strings.HasSuffix(last.Text, "*") {
			*last = Level{RestStarts, strings.TrimSuffix(last.Text, "*")}
		}
		return shape, nil
	}
	for rest := "/" + f.text; rest != ""; {
		var next step
		next, rest = syntax.cutStep(rest[1:])
		if shape.Levels == nil {
			shape.SkipsReserved = next.kind&(anyLevel|oneOrMore|zeroOrMore) != 0
		}
		shape.Levels = append(shape.Levels, Level{levelKinds[next.kind], next.label})
	}
	return shape, nil
}

var levelKinds = map[stepKind]LevelKind{
	wholeLevel: LevelIs, levelPrefix: LevelStarts, anyLevel: LevelStarts, oneOrMore: RestStarts, zeroOrMore: RestOrNone,
}

// CutGlob reads the first piece of a glob, which must not be empty. That is a
// star, or else matches one byte, of those that accepts reports.
func CutGlob(pattern string) (star bool, accepts func(byte) bool, rest string) {
	if pattern[0] == '*' {
		return true, func(byte) bool { return true }, pattern[1:]
	}
	rest, _ = matchByte(pattern, 0)
	return false, func(c byte) bool {
		_, ok := matchByte(pattern, c)
		return ok
	}, rest
}

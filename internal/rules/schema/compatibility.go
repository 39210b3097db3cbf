package schema

import (
	"fmt"
	"maps"
	"slices"

	"github.com/fanlog/fanlog/api"
)

const (
	// MaxFindings bounds the incompatibilities that are told, in each direction.
	MaxFindings = 20
	// Two recursive schemas can pair each part of one with each of the other.
	maxPairs = 100_000
	// The values of enum and const together get the steps of a value so many times the schemas' size.
	listedFactor = 8
)

// Incompatibilities tells why next may not follow old, by the rules in the
// package comment: nothing, if it may. An empty mode is backward.
func Incompatibilities(mode api.Compatibility, old, next *Schema) []string {
	var backward, forward bool
	switch mode {
	case api.CompatibilityNone:
	case "", api.CompatibilityBackward:
		backward = true
	case api.CompatibilityForward:
		forward = true
	case api.CompatibilityFull:
		backward, forward = true, true
	default:
		return []string{fmt.Sprintf("unknown compatibility %q: use none, backward, forward or full", printable(string(mode)))}
	}
	if old.canonical == next.canonical {
		return nil
	}
	var findings []string
	if backward {
		findings = compare(old, next, "old", "new")
	}
	if forward {
		for _, finding := range compare(next, old, "new", "old") {
			if !slices.Contains(findings, finding) {
				findings = append(findings, finding)
			}
		}
	}
	return findings
}

// comparison checks that a writer's values fit a reader. Each pair of their
// parts is checked once, which is what ends a cycle.
type comparison struct {
	writer, reader string // "old" and "new", for findings
	written, read  *Schema
	steps          int // left for validating listed values
	met            map[pair]bool
	pending        []task
	place          *place // of the pair in hand
	findings       []string
}

type pair struct {
	writer, reader *node
	// within names a keyword that is not judged, under which the two must be equal.
	within string
}

type task struct {
	pair
	place *place
}

// place is a path into a value; nil is the top level.
type place struct {
	parent *place
	name   string
}

func compare(writer, reader *Schema, writerName, readerName string) []string {
	c := comparison{writer: writerName, reader: readerName, met: map[pair]bool{}}
	c.written, c.read, c.steps = writer, reader, StepsFor(listedFactor*(len(writer.canonical)+len(reader.canonical)))
	c.add(pair{writer: writer.root, reader: reader.root}, nil)
	for i := 0; i < len(c.pending) && len(c.findings) < MaxFindings; i++ {
		t := c.pending[i]
		c.place = t.place
		if t.within != "" {
			c.equal(t.pair)
		} else {
			c.fit(t.writer, t.reader)
		}
		if len(c.pending) > maxPairs || c.steps < 0 {
			return append(c.findings, "the schemas are too intricate to compare: change less at a time, or set compatibility to none")
		}
	}
	return c.findings
}

func (c *comparison) add(p pair, at *place) {
	p.writer, p.reader = c.resolve(p.writer), c.resolve(p.reader)
	if !c.met[p] {
		c.met[p] = true
		c.pending = append(c.pending, task{p, at})
	}
}

// fitPart has a property or an item compared in its turn.
func (c *comparison) fitPart(name string, writer, reader *node) {
	c.add(pair{writer: writer, reader: reader}, &place{c.place, name})
}

// resolve follows references that stand alone. Compile has ruled out circles.
func (c *comparison) resolve(n *node) *node {
	for n.Ref != nil && len(c.keywordsOf(n)) == 1 {
		n = n.Ref
	}
	return n
}

func (c *comparison) keywordsOf(n *node) keywords {
	for _, known := range [...]map[*node]keywords{c.written.keywords, c.read.keywords, constantKeywords} {
		if k, ok := known[n]; ok {
			return k
		}
	}
	return keywordsOf(n)
}

func (c *comparison) acceptsAll(n *node) bool { return len(c.keywordsOf(c.resolve(n))) == 0 }

func (c *comparison) report(format string, args ...any) {
	var path []string
	for p := c.place; p != nil; p = p.parent {
		path = append(path, p.name)
	}
	slices.Reverse(path)
	finding := at(path) + ": " + printable(fmt.Sprintf(format, args...))
	if len(c.findings) < MaxFindings && !slices.Contains(c.findings, finding) {
		c.findings = append(c.findings, finding)
	}
}

// stricter reports a demand that only the reader makes.
func (c *comparison) stricter(format string, args ...any) {
	c.report("the %s schema %s, and the %s one does not", c.reader, fmt.Sprintf(format, args...), c.writer)
}

// equal checks that the two say the same.
func (c *comparison) equal(p pair) {
	w, r := c.keywordsOf(p.writer), c.keywordsOf(p.reader)
	for _, name := range namesIn(w, r) {
		c.pairUp(name, w, r, p.within)
	}
}

// pairUp compares one keyword's subschemas in order, if nothing else about it differs.
func (c *comparison) pairUp(name string, writer, reader keywords, within string) {
	w, inWriter := writer[name]
	r, inReader := reader[name]
	switch {
	case name == "$dynamicRef" || name == "$recursiveRef":
		c.report("the schema changed and uses %s, whose effect is not judged", name)
	case inWriter == inReader && w.text == r.text && len(w.schemas) == len(r.schemas):
		for i := range w.schemas {
			c.add(pair{w.schemas[i], r.schemas[i], within}, c.place)
		}
	case within == "" || within == name:
		c.report("%s changed, and such a change is not judged", name)
	default:
		c.report("%s changed where %s applies, and such a change is not judged", name, within)
	}
}

// namesIn returns the keys of both maps, sorted.
func namesIn[V any](a, b map[string]V) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(names)
	return slices.Compact(names)
}

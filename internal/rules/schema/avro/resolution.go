package avro

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/hamba/avro/v2"

	"github.com/fanlog/fanlog/internal/rules/schema"
)

// promotions lists what else can read each type.
var promotions = map[avro.Type][]avro.Type{
	avro.Int: {avro.Long, avro.Float, avro.Double}, avro.Long: {avro.Float, avro.Double}, avro.Float: {avro.Double},
	avro.String: {avro.Bytes}, avro.Bytes: {avro.String},
}

// Misreads tells why s cannot read all that a writer may have written: nothing, if it can.
func (s *Schema) Misreads(writer *Schema) []string {
	r := resolution{met: map[pair]bool{}, steps: maxSteps}
	r.add(s.root, writer.root, "")
	for i := 0; i < len(r.pending) && len(r.findings) < schema.MaxFindings; i++ {
		if r.steps < 0 {
			return append(r.findings, "the schemas are too intricate to compare")
		}
		r.compare(r.pending[i])
	}
	return r.findings[:min(len(r.findings), schema.MaxFindings)]
}

// maxSteps bounds the branches, fields and symbols that are looked at.
const maxSteps = 1_000_000

// resolution checks each pair of types once, which is what ends a cycle.
type resolution struct {
	met      map[pair]bool
	pending  []task
	steps    int
	findings []string
}

type pair struct{ reader, writer avro.Schema }

type task struct {
	pair
	field string // the nearest above it
}

func (r *resolution) add(reader, writer avro.Schema, field string) {
	p := pair{resolve(reader), resolve(writer)}
	if !r.met[p] {
		r.met[p], r.pending = true, append(r.pending, task{p, field})
	}
}

func (r *resolution) find(field, format string, args ...any) {
	if field != "" {
		format, args = "field %.64q: "+format, append([]any{field}, args...)
	}
	r.findings = append(r.findings, fmt.Sprintf(format, args...))
}

func (r *resolution) compare(t task) {
	readers := branches(t.reader)
	for _, writer := range branches(t.writer) {
		writer = resolve(writer)
		r.steps -= len(readers)
		if r.steps < 0 {
			return
		}
		switch reader := match(readers, writer).(type) {
		case nil:
			r.find(t.field, "%s cannot be read as %s", nameOf(writer), nameOf(t.reader))
		case *avro.ArraySchema:
			r.add(reader.Items(), writer.(*avro.ArraySchema).Items(), t.field)
		case *avro.MapSchema:
			r.add(reader.Values(), writer.(*avro.MapSchema).Values(), t.field)
		case *avro.FixedSchema:
			if size := writer.(*avro.FixedSchema).Size(); size != reader.Size() {
				r.find(t.field, "%s has %d bytes for the writer, and %d for the reader", nameOf(reader), size, reader.Size())
			}
		case *avro.EnumSchema:
			r.compareSymbols(reader, writer.(*avro.EnumSchema), t.field)
		case *avro.RecordSchema:
			if t.pair == (pair{reader, writer}) {
				r.compareFields(reader, writer.(*avro.RecordSchema))
			} else {
				r.add(reader, writer, t.field)
			}
		}
	}
}

// match returns the branch that is to read a type, or nil: the same type, or else one that it may pass for.
func match(readers []avro.Schema, writer avro.Schema) (loose avro.Schema) {
	for _, reader := range readers {
		reader = resolve(reader)
		named, isNamed := reader.(avro.NamedSchema)
		switch {
		case reader.Type() != writer.Type():
			if loose == nil && slices.Contains(promotions[writer.Type()], reader.Type()) {
				loose = reader
			}
		case !isNamed || named.FullName() == nameOf(writer):
			return reader
		case named.Name() == writer.(avro.NamedSchema).Name() || slices.Contains(named.Aliases(), nameOf(writer)):
			loose = reader
		}
	}
	return loose
}

func nameOf(s avro.Schema) string {
	if named, ok := s.(avro.NamedSchema); ok {
		return named.FullName()
	}
	return string(s.Type())
}

func (r *resolution) compareSymbols(reader, writer *avro.EnumSchema, field string) {
	r.steps -= len(reader.Symbols()) + len(writer.Symbols())
	known := slices.Sorted(slices.Values(reader.Symbols()))
	for _, symbol := range writer.Symbols() {
		if _, found := slices.BinarySearch(known, symbol); !found && !reader.HasDefault() {
			r.find(field, "the reader's %s lacks the symbol %.64q, and has no default", nameOf(reader), symbol)
			return
		}
	}
}

func (r *resolution) compareFields(reader, writer *avro.RecordSchema) {
	r.steps -= len(writer.Fields())
	written := map[string]*avro.Field{}
	for _, f := range writer.Fields() {
		written[f.Name()] = f
	}
	for _, f := range reader.Fields() {
		r.steps -= 1 + len(f.Aliases())
		same := written[f.Name()]
		for _, alias := range f.Aliases() {
			same = cmp.Or(same, written[alias])
		}
		if same != nil {
			r.add(f.Type(), same.Type(), f.Name())
		} else if f.Prop(defaultKind) == nil {
			r.find(f.Name(), "the writer lacks it, and the reader has no default for it")
		}
	}
}

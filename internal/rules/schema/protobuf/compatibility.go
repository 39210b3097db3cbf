package protobuf

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/fanlog/fanlog/internal/rules/schema"
)

// Misreads tells why s cannot read all that a writer may have written: nothing, if it can.
// Messages are paired by name and fields by number, so each is looked at once.
func (s *Schema) Misreads(writer *Schema) []string {
	if s.file.Package() != writer.file.Package() {
		return []string{fmt.Sprintf("the package is %q for the writer, and %q for the reader", writer.file.Package(), s.file.Package())}
	}
	c := comparison{met: map[protoreflect.MessageDescriptor]bool{}}
	c.messages(s.file.Messages(), writer.file.Messages())
	return c.findings
}

type comparison struct {
	met      map[protoreflect.MessageDescriptor]bool // the writer's
	findings []string
}

func (c *comparison) find(at protoreflect.Descriptor, format string, args ...any) {
	if len(c.findings) < schema.MaxFindings {
		c.findings = append(c.findings, fmt.Sprintf("%.256s: ", at.FullName())+fmt.Sprintf(format, args...))
	}
}

func (c *comparison) messages(readers, writers protoreflect.MessageDescriptors) {
	named := map[protoreflect.Name]protoreflect.MessageDescriptor{}
	for i := range readers.Len() {
		named[readers.Get(i).Name()] = readers.Get(i)
	}
	for i := range writers.Len() {
		switch writer := writers.Get(i); {
		case writer.IsMapEntry(): // it goes with its field
		case named[writer.Name()] == nil:
			c.find(writer, "the reader lacks this message")
		default:
			c.message(named[writer.Name()], writer)
			c.messages(named[writer.Name()].Messages(), writer.Messages())
		}
	}
}

func byNumber(m protoreflect.MessageDescriptor) map[protowire.Number]protoreflect.FieldDescriptor {
	fields := map[protowire.Number]protoreflect.FieldDescriptor{}
	for i := range m.Fields().Len() {
		fields[m.Fields().Get(i).Number()] = m.Fields().Get(i)
	}
	return fields
}

func isRequired(f protoreflect.FieldDescriptor) bool {
	return f != nil && f.Cardinality() == protoreflect.Required
}

// oneofOf returns nil for a field that is in none, or only in the one that stands for "optional".
func oneofOf(f protoreflect.FieldDescriptor) protoreflect.OneofDescriptor {
	if oneof := f.ContainingOneof(); oneof != nil && !oneof.IsSynthetic() {
		return oneof
	}
	return nil
}

func (c *comparison) message(reader, writer protoreflect.MessageDescriptor) {
	if c.met[writer] {
		return
	}
	c.met[writer] = true
	read, written := byNumber(reader), byNumber(writer)
	for i := range reader.Fields().Len() {
		if r := reader.Fields().Get(i); isRequired(r) && !isRequired(written[r.Number()]) {
			c.find(r, "the reader requires this field, and the writer does not")
		}
	}
	firsts := map[protoreflect.OneofDescriptor]protoreflect.FieldDescriptor{} // of the writer's fields in each of the reader's oneofs
	for i := range writer.Fields().Len() {
		w := writer.Fields().Get(i)
		r := read[w.Number()]
		if r == nil {
			if isRequired(w) || oneofOf(w) != nil {
				c.find(w, "the reader lacks this field, which is required or in a oneof")
			}
			continue
		}
		c.field(r, w)
		switch oneof := oneofOf(r); {
		case oneof == nil:
		case firsts[oneof] == nil:
			firsts[oneof] = w
		case oneofOf(w) == nil || oneofOf(w) != oneofOf(firsts[oneof]):
			c.find(w, "the writer may set this field with %s, and the reader has them in one oneof", firsts[oneof].Name())
		}
	}
}

func (c *comparison) field(reader, writer protoreflect.FieldDescriptor) {
	encoding := encodings[writer.Kind()]
	switch {
	case encoding != encodings[reader.Kind()]:
		c.find(writer, "%v cannot be read as %v", writer.Kind(), reader.Kind())
	case writer.Message() == nil:
		if encoding.wire != protowire.BytesType && writer.IsList() != reader.IsList() {
			c.find(writer, "a number cannot change between repeated and single")
		}
	case writer.Message().FullName() == reader.Message().FullName() || (writer.IsMap() && reader.IsMap()):
		c.message(reader.Message(), writer.Message())
	default:
		c.find(writer, "%.256s cannot be read as %.256s", writer.Message().FullName(), reader.Message().FullName())
	}
}

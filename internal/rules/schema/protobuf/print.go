package protobuf

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	pb "google.golang.org/protobuf/types/descriptorpb"

	"github.com/fanlog/fanlog/internal/rules/schema"
)

// printer writes a descriptor as a .proto file. It takes any, since the text is compiled afterwards.
type printer struct {
	strings.Builder
	depth            int
	proto2, editions bool
}

// maxPrinted is where a printer stops. Such a text is too large to compile.
const maxPrinted = 64 * schema.MaxBytes

func printFile(f *pb.FileDescriptorProto) string {
	syntax := cmp.Or(f.GetSyntax(), "proto2")
	p := printer{proto2: syntax == "proto2", editions: syntax == "editions"}
	if p.editions {
		p.line("edition = %q;", strings.TrimPrefix(f.GetEdition().String(), "EDITION_"))
	} else {
		p.line("syntax = %q;", syntax)
	}
	if f.GetPackage() != "" {
		p.line("package %s;", f.GetPackage())
	}
	public := map[int]string{}
	for _, i := range f.GetPublicDependency() {
		public[int(i)] = "public "
	}
	for i, name := range f.GetDependency() {
		p.line("import %s%q;", public[i], name)
	}
	p.options(f.GetOptions())
	p.body(&pb.DescriptorProto{NestedType: f.GetMessageType(), EnumType: f.GetEnumType(), Extension: f.GetExtension()})
	for _, s := range f.GetService() {
		p.service(s)
	}
	return p.String()
}

func (p *printer) line(format string, args ...any) {
	if p.Len() < maxPrinted {
		fmt.Fprintf(p, strings.Repeat("  ", p.depth)+format+"\n", args...)
	}
}

func (p *printer) block(head string, body func()) {
	p.line("%s {", head)
	p.depth++
	body()
	p.depth--
	p.line("}")
}

// scope is a message whose body is being printed. A value names a nested message by its place,
// which the entry of a map and a group take too, so they must keep their order.
type scope struct {
	nested  []*pb.DescriptorProto
	implied map[*pb.FieldDescriptorProto]int // the places of those that a field declares
	next    int
}

func (p *printer) body(m *pb.DescriptorProto) {
	s, places := scope{nested: m.GetNestedType(), implied: map[*pb.FieldDescriptorProto]int{}}, map[string]int{}
	for i, n := range s.nested {
		places[n.GetName()] = i
	}
	oneofs := map[int32][]*pb.FieldDescriptorProto{}
	for _, f := range slices.Concat(m.GetField(), m.GetExtension()) {
		name := f.GetTypeName()[strings.LastIndexByte(f.GetTypeName(), '.')+1:]
		i, ok := places[name]
		isMap := ok && s.nested[i].GetOptions().GetMapEntry() && len(s.nested[i].GetField()) == 2
		if isMap || (ok && p.proto2 && f.GetType() == pb.FieldDescriptorProto_TYPE_GROUP) {
			s.implied[f] = i
			delete(places, name)
		}
		if inOneof(f) {
			oneofs[f.GetOneofIndex()] = append(oneofs[f.GetOneofIndex()], f)
		}
	}
	p.options(m.GetOptions())
	for _, f := range m.GetField() {
		index := int(f.GetOneofIndex())
		if members := oneofs[f.GetOneofIndex()]; !inOneof(f) || index < 0 || index >= len(m.GetOneofDecl()) {
			p.catchUp(&s, f)
			p.field(&s, f)
		} else if members[0] == f {
			p.fields(&s, "oneof "+m.GetOneofDecl()[index].GetName(), members...)
		}
	}
	for _, f := range m.GetExtension() {
		p.fields(&s, "extend "+f.GetExtendee(), f)
	}
	p.messages(s.nested[s.next:])
	for _, e := range m.GetEnumType() {
		p.enum(e)
	}
	for _, r := range m.GetExtensionRange() {
		p.line("extensions %d to %d;", r.GetStart(), r.GetEnd()-1)
	}
	for _, r := range m.GetReservedRange() {
		p.line("reserved %d to %d;", r.GetStart(), r.GetEnd()-1)
	}
	p.reserved(m.GetReservedName())
}

func inOneof(f *pb.FieldDescriptorProto) bool { return f.OneofIndex != nil && !f.GetProto3Optional() }

// catchUp prints the messages that come before the one that a field declares.
func (p *printer) catchUp(s *scope, f *pb.FieldDescriptorProto) {
	if i, ok := s.implied[f]; ok && i >= s.next {
		p.messages(s.nested[s.next:i])
		s.next = i + 1
	} else {
		delete(s.implied, f)
	}
}

func (p *printer) messages(list []*pb.DescriptorProto) {
	for _, m := range list {
		p.block("message "+m.GetName(), func() { p.body(m) })
	}
}

func (p *printer) fields(s *scope, head string, list ...*pb.FieldDescriptorProto) {
	for _, f := range list {
		p.catchUp(s, f)
	}
	p.block(head, func() {
		for _, f := range list {
			p.field(s, f)
		}
	})
}

func (p *printer) field(s *scope, f *pb.FieldDescriptorProto) {
	label := strings.ToLower(strings.TrimPrefix(f.GetLabel().String(), "LABEL_")) + " "
	if inOneof(f) || (f.GetLabel() == pb.FieldDescriptorProto_LABEL_OPTIONAL && !p.proto2 && !f.GetProto3Optional()) {
		label = ""
	}
	end := fmt.Sprintf(" = %d%s", f.GetNumber(), bracket(fieldOptions(f)))
	switch i, implied := s.implied[f]; {
	case !implied:
		p.line("%s%s %s%s;", label, typeOf(f), f.GetName(), end)
	case f.GetType() == pb.FieldDescriptorProto_TYPE_GROUP:
		p.block(label+"group "+s.nested[i].GetName()+end, func() { p.body(s.nested[i]) })
	default:
		entry := s.nested[i].GetField()
		p.line("map<%s, %s> %s%s;", typeOf(entry[0]), typeOf(entry[1]), f.GetName(), end)
	}
}

func typeOf(f *pb.FieldDescriptorProto) string {
	return cmp.Or(f.GetTypeName(), strings.ToLower(strings.TrimPrefix(f.GetType().String(), "TYPE_")))
}

func fieldOptions(f *pb.FieldDescriptorProto) (list []string) {
	switch {
	case f.DefaultValue == nil:
	case f.GetType() == pb.FieldDescriptorProto_TYPE_STRING:
		list = append(list, "default = "+strconv.Quote(f.GetDefaultValue()))
	case f.GetType() == pb.FieldDescriptorProto_TYPE_BYTES: // which are escaped already
		list = append(list, `default = "`+f.GetDefaultValue()+`"`)
	default:
		list = append(list, "default = "+f.GetDefaultValue())
	}
	if f.JsonName != nil && f.Extendee == nil && f.GetJsonName() != camelCase(f.GetName()) {
		list = append(list, "json_name = "+strconv.Quote(f.GetJsonName()))
	}
	return append(list, optionsOf(f.GetOptions())...)
}

// camelCase returns the name that a field has in JSON unless it is given another.
func camelCase(name string) string {
	words := strings.Split(name, "_")
	for i, word := range words {
		if i > 0 && word != "" {
			words[i] = strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return strings.Join(words, "")
}

func (p *printer) enum(e *pb.EnumDescriptorProto) {
	p.block("enum "+e.GetName(), func() {
		p.options(e.GetOptions())
		for _, v := range e.GetValue() {
			p.line("%s = %d%s;", v.GetName(), v.GetNumber(), bracket(optionsOf(v.GetOptions())))
		}
		for _, r := range e.GetReservedRange() {
			p.line("reserved %d to %d;", r.GetStart(), r.GetEnd())
		}
		p.reserved(e.GetReservedName())
	})
}

func (p *printer) reserved(names []string) {
	for _, name := range names {
		if !p.editions {
			name = strconv.Quote(name)
		}
		p.line("reserved %s;", name)
	}
}

func (p *printer) service(s *pb.ServiceDescriptorProto) {
	stream := map[bool]string{true: "stream "}
	p.block("service "+s.GetName(), func() {
		p.options(s.GetOptions())
		for _, m := range s.GetMethod() {
			head := fmt.Sprintf("rpc %s(%s%s) returns (%s%s)", m.GetName(), stream[m.GetClientStreaming()], m.GetInputType(), stream[m.GetServerStreaming()], m.GetOutputType())
			if len(optionsOf(m.GetOptions())) == 0 {
				p.line("%s;", head)
			} else {
				p.block(head, func() { p.options(m.GetOptions()) })
			}
		}
	})
}

func (p *printer) options(options proto.Message) {
	for _, option := range optionsOf(options) {
		p.line("option %s;", option)
	}
}

func bracket(options []string) string {
	if len(options) == 0 {
		return ""
	}
	return " [" + strings.Join(options, ", ") + "]"
}

func optionsOf(options proto.Message) []string { return members(options.ProtoReflect(), "(%s)", " = ") }

// members prints the fields of an option's value, in the order of their numbers.
func members(m protoreflect.Message, extension, equals string) (list []string) {
	var fields []protoreflect.FieldDescriptor
	for f := range m.Range {
		fields = append(fields, f)
	}
	slices.SortFunc(fields, func(a, b protoreflect.FieldDescriptor) int { return cmp.Compare(a.Number(), b.Number()) })
	for _, f := range fields {
		name, value := string(f.Name()), m.Get(f)
		if f.IsExtension() {
			name = fmt.Sprintf(extension, f.FullName())
		}
		switch start := len(list); {
		case f.IsMap():
			for key, item := range value.Map().Range {
				list = append(list, fmt.Sprintf("%s%s{key: %s value: %s}", name, equals, literal(f.MapKey(), key.Value()), literal(f.MapValue(), item)))
			}
			slices.Sort(list[start:])
		case f.IsList():
			for i := range value.List().Len() {
				list = append(list, name+equals+literal(f, value.List().Get(i)))
			}
		default:
			list = append(list, name+equals+literal(f, value))
		}
	}
	return list
}

func literal(f protoreflect.FieldDescriptor, value protoreflect.Value) string {
	switch {
	case f.Message() != nil:
		return "{" + strings.Join(members(value.Message(), "[%s]", ": "), " ") + "}"
	case f.Kind() == protoreflect.StringKind || f.Kind() == protoreflect.BytesKind:
		return fmt.Sprintf("%q", value.Interface())
	case f.Enum() != nil && f.Enum().Values().ByNumber(value.Enum()) != nil:
		return string(f.Enum().Values().ByNumber(value.Enum()).Name())
	}
	return strings.ToLower(strings.TrimPrefix(value.String(), "+"))
}

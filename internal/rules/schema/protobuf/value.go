package protobuf

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/bufbuild/protocompile/linker"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/schema"
)

// open checks a value, and finds which of the file's messages it is. The serializer for kafkajs
// writes no indexes, so a value that does not fit with them may be the first message as a whole.
func (s *Schema) open(value []byte) (protoreflect.MessageDescriptor, []byte, error) {
	c := check{steps: schema.StepsFor(len(value))}
	m, rest, err := s.cutIndexes(value)
	if err == nil {
		err = c.message(m, rest, 0)
	}
	if messages := s.file.Messages(); err != nil && messages.Len() > 0 && c.message(messages.Get(0), value, 0) == nil {
		return messages.Get(0), value, nil
	}
	if err != nil {
		return nil, nil, api.ErrSchemaViolation.Withf("the value does not fit the Protobuf schema: %.512v", err)
	}
	return m, rest, nil
}

// cutIndexes reads the place of a message in its file, which Confluent's serializers put first.
// They are zigzag varints, with a lone 0 for the first message:
//
//	count  index...  message
func (s *Schema) cutIndexes(value []byte) (m protoreflect.MessageDescriptor, rest []byte, _ error) {
	next := func() int64 {
		n, size := binary.Varint(value)
		if size <= 0 {
			return -1
		}
		value = value[size:]
		return n
	}
	messages, count := s.file.Messages(), next()
	for level := range max(count, 1) {
		index := count
		if count > 0 {
			index = next()
		}
		if index < 0 || index >= int64(messages.Len()) {
			return nil, nil, fmt.Errorf("index %d after its prefix names no message", level+1)
		}
		m = messages.Get(int(index))
		messages = m.Messages()
	}
	return m, value, nil
}

// Validate fails with [api.ErrSchemaViolation], which names the failing field. It builds no
// message. A field that the schema lacks may be there, as Protobuf allows.
func (s *Schema) Validate(value []byte) error {
	_, _, err := s.open(value)
	return err
}

// Decode returns a value as JSON, with the field names of the schema.
func (s *Schema) Decode(value []byte) ([]byte, error) {
	m, rest, err := s.open(value)
	if err != nil {
		return nil, err
	}
	message, types := dynamicpb.NewMessage(m), linker.ResolverFromFile(s.file)
	if err := (proto.UnmarshalOptions{Resolver: types}).Unmarshal(rest, message); err != nil {
		return nil, err
	}
	spaced, err := protojson.MarshalOptions{UseProtoNames: true, Resolver: types}.Marshal(message)
	if err != nil {
		return nil, err
	}
	var compact bytes.Buffer
	err = json.Compact(&compact, spaced)
	return compact.Bytes(), err
}

var (
	errWire     = errors.New("it is cut short, or is not Protobuf")
	errWireType = errors.New("it is encoded as another type")
)

type check struct{ steps int }

func (c *check) message(m protoreflect.MessageDescriptor, data []byte, depth int) error {
	required := m.RequiredNumbers()
	c.steps -= 1 + required.Len()
	if depth > schema.MaxDepth || c.steps < 0 {
		return fmt.Errorf("it is nested past the limit of %d levels, or has more parts than the limit for its size", schema.MaxDepth)
	}
	met := map[protowire.Number]bool{}
	for len(data) > 0 {
		number, wire, tagSize := protowire.ConsumeTag(data)
		if tagSize < 0 {
			return errWire
		}
		size := protowire.ConsumeFieldValue(number, wire, data[tagSize:])
		if size < 0 {
			return errWire
		}
		if wire == protowire.StartGroupType { // it has no length, and so is passed over once for each group around it
			c.steps -= size / 8
		}
		if f := m.Fields().ByNumber(number); f != nil {
			if err := c.field(f, wire, data[tagSize:tagSize+size], depth); err != nil {
				return fmt.Errorf("%s: %w", f.Name(), err)
			}
			if f.Cardinality() == protoreflect.Required {
				met[number] = true
			}
		}
		data = data[tagSize+size:]
	}
	for i := range required.Len() {
		if !met[required.Get(i)] {
			return fmt.Errorf("the required field %s is missing", m.Fields().ByNumber(required.Get(i)).Name())
		}
	}
	return nil
}

func (c *check) field(f protoreflect.FieldDescriptor, wire protowire.Type, data []byte, depth int) error {
	want := encodings[f.Kind()].wire
	if wire == protowire.BytesType {
		data, _ = protowire.ConsumeBytes(data)
	}
	switch {
	case wire == protowire.BytesType && want != wire && f.IsList() && f.Message() == nil: // it is packed
		for len(data) > 0 {
			size := protowire.ConsumeFieldValue(f.Number(), want, data)
			if size < 0 {
				return errWire
			}
			data = data[size:]
		}
	case wire != want:
		return errWireType
	case wire == protowire.StartGroupType:
		data, _ = protowire.ConsumeGroup(f.Number(), data)
		return c.message(f.Message(), data, depth+1)
	case f.Message() != nil:
		return c.message(f.Message(), data, depth+1)
	case f.Kind() == protoreflect.StringKind && f.Syntax() == protoreflect.Proto3 && !utf8.Valid(data):
		return errors.New("it is not UTF-8")
	}
	return nil
}

// encoding is shared by the kinds that can be read as each other.
type encoding struct {
	wire    protowire.Type
	meaning string
}

var (
	plainNumber, zigzag = encoding{protowire.VarintType, "number"}, encoding{protowire.VarintType, "zigzag"}
	fixed32, fixed64    = encoding{protowire.Fixed32Type, "number"}, encoding{protowire.Fixed64Type, "number"}

	encodings = map[protoreflect.Kind]encoding{
		protoreflect.BoolKind: plainNumber, protoreflect.EnumKind: plainNumber,
		protoreflect.Int32Kind: plainNumber, protoreflect.Int64Kind: plainNumber, protoreflect.Uint32Kind: plainNumber, protoreflect.Uint64Kind: plainNumber,
		protoreflect.Sint32Kind: zigzag, protoreflect.Sint64Kind: zigzag,
		protoreflect.Fixed32Kind: fixed32, protoreflect.Sfixed32Kind: fixed32, protoreflect.Fixed64Kind: fixed64, protoreflect.Sfixed64Kind: fixed64,
		protoreflect.FloatKind: {protowire.Fixed32Type, "float"}, protoreflect.DoubleKind: {protowire.Fixed64Type, "float"},
		protoreflect.StringKind: {protowire.BytesType, "bytes"}, protoreflect.BytesKind: {protowire.BytesType, "bytes"},
		protoreflect.MessageKind: {protowire.BytesType, "message"}, protoreflect.GroupKind: {protowire.StartGroupType, "message"},
	}
)

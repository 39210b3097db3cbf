package amqpform

import (
	"encoding/binary"
	"math"
	"strconv"
)

// Value is that of a field, or an item of an array. Data lacks the length of a type that has one.
type Value struct {
	Type byte
	Data string
}

// The types that have a constructor. Their letters are RabbitMQ's, which depart from the standard.
const (
	TypeBool      = 't'
	TypeLong      = 'l'
	TypeText      = 'S'
	TypeTimestamp = 'T'
	TypeTable     = 'F'
	TypeArray     = 'A'
	TypeVoid      = 'V'
)

const ownLength = -1

// types has the size of each, and the name by which RabbitMQ's errors know it.
var types = [256]struct {
	name string
	size int
}{
	't': {"bool", 1}, 'b': {"byte", 1}, 'B': {"unsignedbyte", 1}, 's': {"short", 2}, 'u': {"unsignedshort", 2},
	'I': {"signedint", 4}, 'i': {"unsignedint", 4}, 'l': {"long", 8}, 'L': {"long", 8},
	'f': {"float", 4}, 'd': {"double", 8}, 'D': {"decimal", 5}, 'T': {"timestamp", 8}, 'V': {"void", 0},
	'S': {"longstr", ownLength}, 'x': {"binary", ownLength}, 'F': {"table", ownLength}, 'A': {"array", ownLength},
}

// Bool returns a flag.
func Bool(b bool) Value {
	if b {
		return Value{TypeBool, "\x01"}
	}
	return Value{TypeBool, "\x00"}
}

// Long returns an integer.
func Long(n int64) Value {
	return Value{TypeLong, string(binary.BigEndian.AppendUint64(nil, uint64(n)))}
}

// Timestamp returns a time in seconds since 1970.
func Timestamp(seconds int64) Value { return Value{TypeTimestamp, Long(seconds).Data} }

// Text returns a long string.
func Text(s string) Value { return Value{TypeText, s} }

// Nested returns a table within another.
func Nested(t Table) Value { return Value{TypeTable, string(t)} }

// Array returns a list.
func Array(items ...Value) Value {
	var encoded []byte
	for _, item := range items {
		encoded = item.append(encoded)
	}
	return Value{TypeArray, string(encoded)}
}

func (r *Reader) value() (v Value) {
	v.Type = r.Octet()
	switch t := &types[v.Type]; {
	case t.name == "":
		r.Rest, r.Failed = "", true
	case t.size == ownLength:
		v.Data = r.LongString()
	default:
		v.Data = r.Take(uint32(t.size))
	}
	return v
}

func (v Value) append(dst []byte) []byte {
	if types[v.Type].size == ownLength {
		return AppendLongString(append(dst, v.Type), v.Data)
	}
	return append(append(dst, v.Type), v.Data...)
}

func (v Value) valid(depth int) bool {
	switch v.Type {
	case TypeTable:
		return depth > 1 && Table(v.Data).valid(depth-1)
	case TypeArray:
		r := Reader{Rest: v.Data}
		for r.Rest != "" {
			if depth <= 1 || !r.value().valid(depth-1) {
				return false
			}
		}
		return !r.Failed
	}
	return true
}

// TypeName is such as "longstr".
func (v Value) TypeName() string { return types[v.Type].name }

// Items yields those of an array, and nothing for another type.
func (v Value) Items(yield func(Value) bool) {
	for r := (Reader{Rest: v.Data}); v.Type == TypeArray && r.Rest != ""; {
		if item := r.value(); r.Failed || !yield(item) {
			return
		}
	}
}

// IsTrue reports a flag that is set.
func (v Value) IsTrue() bool { return v.Type == TypeBool && v.Data != "\x00" }

// Int returns an integer of any size.
func (v Value) Int() (int64, bool) {
	switch v.Type {
	case 'B', 'u', 'i':
		return int64(number(v.Data)), true
	case 'b', 's', 'I', 'l', 'L':
		unused := 64 - 8*len(v.Data)
		return int64(number(v.Data)) << unused >> unused, true
	}
	return 0, false
}

// Plain returns text as it is, and a number or a flag written out. Other types have no such form.
func (v Value) Plain() (string, bool) {
	switch v.Type {
	case TypeText, 'x':
		return v.Data, true
	case TypeBool:
		return strconv.FormatBool(v.IsTrue()), true
	case TypeTimestamp:
		return strconv.FormatUint(number(v.Data), 10), true
	case 'f':
		return strconv.FormatFloat(float64(math.Float32frombits(uint32(number(v.Data)))), 'f', -1, 32), true
	case 'd':
		return strconv.FormatFloat(math.Float64frombits(number(v.Data)), 'f', -1, 64), true
	case 'D':
		scale := int(v.Data[0])
		return strconv.FormatFloat(float64(int32(number(v.Data[1:])))/math.Pow10(scale), 'f', scale, 64), true
	}
	if n, ok := v.Int(); ok {
		return strconv.FormatInt(n, 10), true
	}
	return "", false
}

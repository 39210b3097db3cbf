package amqpform

// MaxDepth bounds how deep tables and arrays may be nested.
const MaxDepth = 64

// Table is the fields of a field table, without the length before them:
//
//	(name: short string  type: 1  value)...
type Table string

// Field is one of a table's.
type Field struct {
	Name string
	Value
}

// NewTable encodes fields.
func NewTable(fields ...Field) Table {
	var encoded []byte
	for _, f := range fields {
		encoded = f.Append(encoded)
	}
	return Table(encoded)
}

// Append appends the field as a table has it.
func (f Field) Append(dst []byte) []byte { return f.Value.append(AppendShortString(dst, f.Name)) }

// All yields the fields in order, as far as they can be read.
func (t Table) All(yield func(name string, v Value) bool) {
	for r := (Reader{Rest: string(t)}); r.Rest != ""; {
		name, v := r.ShortString(), r.value()
		if r.Failed || !yield(name, v) {
			return
		}
	}
}

// Get returns the first field of that name.
func (t Table) Get(name string) (Value, bool) {
	for n, v := range t.All {
		if n == name {
			return v, true
		}
	}
	return Value{}, false
}

// Without returns the table less the fields of that name.
func (t Table) Without(name string) Table {
	var kept []byte
	for n, v := range t.All {
		if n != name {
			kept = Field{n, v}.Append(kept)
		}
	}
	return Table(kept)
}

// With returns the table with a field at its end, in place of any of the same name.
func (t Table) With(name string, v Value) Table { return t.Without(name) + NewTable(Field{name, v}) }

func (t Table) valid(depth int) bool {
	r := Reader{Rest: string(t)}
	for r.Rest != "" {
		r.ShortString()
		if !r.value().valid(depth) {
			return false
		}
	}
	return !r.Failed
}

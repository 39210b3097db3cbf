package avro

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/hamba/avro/v2"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/rules/schema"
)

// Validate fails with [api.ErrSchemaViolation], which names the failing field. It allocates nothing for a value that fits.
func (s *Schema) Validate(value []byte) error {
	r := reader{rest: value}
	return r.readAll(s.root)
}

// Decode returns a value as JSON for people: a union is its branch's value, and bytes are base64.
func (s *Schema) Decode(value []byte) ([]byte, error) {
	r := reader{rest: value, writes: true}
	err := r.readAll(s.root)
	return r.json, err
}

// reader passes over a value. After an error it finds only zeros.
type reader struct {
	rest         []byte
	steps, depth int
	writes       bool
	json         []byte
	err          error
	place        string // of the error
}

// maxJSON bounds what a value is decoded to, since an item of no bytes may have a long name.
const maxJSON = 256 << 20

var errShort = errors.New("it ends too soon")

func (r *reader) readAll(s avro.Schema) error {
	r.steps = schema.StepsFor(len(r.rest))
	r.read(s)
	if len(r.rest) > 0 {
		r.fail(fmt.Errorf("it has %s after its end", plural.Count(len(r.rest), "byte")))
	}
	if r.err != nil {
		return api.ErrSchemaViolation.Withf("the value does not fit the Avro schema: at %.256s: %v", cmp.Or(r.place, "the top level"), r.err)
	}
	return nil
}

func (r *reader) fail(err error) {
	r.rest, r.err = nil, cmp.Or(r.err, err)
}

func (r *reader) write(text string) {
	if r.writes {
		r.json = append(r.json, text...)
	}
}

// show writes a value, and is generic so that nothing is allocated unless it does.
func show[T int64 | float32 | float64 | string | []byte](r *reader, value T) {
	if r.writes {
		r.write(schema.WriteJSON(value))
	}
}

func (r *reader) long() int64 {
	n, size := binary.Varint(r.rest)
	if size <= 0 {
		r.fail(errShort)
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// take returns nil if there are fewer bytes.
func (r *reader) take(count int64) (taken []byte) {
	if count < 0 || count > int64(len(r.rest)) {
		r.fail(errShort)
		return nil
	}
	taken, r.rest = r.rest[:count], r.rest[count:]
	return taken
}

// choose reads the index of a branch or a symbol.
func (r *reader) choose(count int) (index int, ok bool) {
	n := r.long()
	if n < 0 || n >= int64(count) {
		r.fail(fmt.Errorf("it takes choice %d of %d", n+1, count))
	}
	return int(n), r.err == nil
}

func (r *reader) read(s avro.Schema) {
	r.steps--
	r.depth++
	switch {
	case r.depth > 2*schema.MaxDepth: // a record and its union are one level
		r.fail(fmt.Errorf("it is nested past the limit of %d levels", schema.MaxDepth))
	case r.steps < 0 || len(r.json) > maxJSON:
		r.fail(errors.New("it has more items than the limit for its size"))
	default:
		r.readResolved(resolve(s))
	}
	r.depth--
}

func (r *reader) readResolved(s avro.Schema) {
	switch s := s.(type) {
	case *avro.RecordSchema:
		r.record(s)
	case *avro.UnionSchema:
		if i, ok := r.choose(len(s.Types())); ok {
			r.read(s.Types()[i])
		}
	case *avro.EnumSchema:
		if i, ok := r.choose(len(s.Symbols())); ok {
			show(r, s.Symbols()[i])
		}
	case *avro.ArraySchema:
		r.write("[")
		r.blocks(s.Items(), false)
		r.write("]")
	case *avro.MapSchema:
		r.write("{")
		r.blocks(s.Values(), true)
		r.write("}")
	case *avro.FixedSchema:
		show(r, r.take(int64(s.Size())))
	default:
		r.primitive(s.Type())
	}
}

func (r *reader) record(s *avro.RecordSchema) {
	r.write("{")
	for i, f := range s.Fields() {
		if i > 0 {
			r.write(",")
		}
		show(r, f.Name())
		r.write(":")
		r.read(f.Type())
		if r.err != nil {
			r.place = fmt.Sprintf("/%.64s%.256s", f.Name(), r.place)
			return
		}
	}
	r.write("}")
}

// blocks reads the items of an array or a map.
func (r *reader) blocks(item avro.Schema, keyed bool) {
	separator := ""
	for count := r.long(); count != 0; count = r.long() {
		if count < 0 {
			count = -count
			r.long() // the block's size
		}
		for ; count > 0 && r.err == nil; count-- {
			r.write(separator)
			separator = ","
			if keyed {
				r.primitive(avro.String)
				r.write(":")
			}
			r.read(item)
		}
	}
}

func (r *reader) primitive(t avro.Type) {
	switch t {
	case avro.Null:
		r.write("null")
	case avro.Boolean:
		if b := r.take(1); b != nil && b[0] <= 1 {
			r.write(strconv.FormatBool(b[0] == 1))
		} else {
			r.fail(errors.New("a boolean is neither 0 nor 1"))
		}
	case avro.Int, avro.Long:
		n := r.long()
		if t == avro.Int && n != int64(int32(n)) {
			r.fail(fmt.Errorf("%d is too large for an int", n))
		}
		show(r, n)
	case avro.Float:
		if b := r.take(4); b != nil {
			showFloat(r, math.Float32frombits(binary.LittleEndian.Uint32(b)))
		}
	case avro.Double:
		if b := r.take(8); b != nil {
			showFloat(r, math.Float64frombits(binary.LittleEndian.Uint64(b)))
		}
	case avro.Bytes:
		show(r, r.take(r.long()))
	default:
		if text := r.take(r.long()); !utf8.Valid(text) {
			r.fail(errors.New("a string is not UTF-8"))
		} else if r.writes {
			show(r, string(text))
		}
	}
}

// showFloat writes as a string those that JSON has no number for.
func showFloat[T float32 | float64](r *reader, f T) {
	if math.IsNaN(float64(f)) || math.IsInf(float64(f), 0) {
		show(r, strconv.FormatFloat(float64(f), 'g', -1, 64))
	} else {
		show(r, f)
	}
}

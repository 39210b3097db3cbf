package machine

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/journal"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// Entry is the data of a journal entry: operations that are independent of each other, and
// share a time and a sync.
//
//	format  time  count  (kind  length  fields)...  chain  number  long
type Entry struct {
	Index journal.Index
	Time  record.Time
	Ops   []Op
	Link  Link
	// Long marks one that may be applied in steps: see [LongEntry] and [LongPublish].
	Long bool
}

func (e *Entry) code(c *codec.Coder) {
	needs := format.V1 // until Encode knows better
	codec.Uint(c, &needs)
	codec.Int(c, &e.Time)
	codec.Slice(c, &e.Ops, codeOp)
	e.Link.code(c)
	codec.Since(c, format.V2, func(c *codec.Coder) { codec.Bool(c, &e.Long) })
	if c.Reading() && e.Long && (len(e.Ops) == 0 || slices.ContainsFunc(e.Ops, func(op Op) bool { return LongPublish(op) == nil })) {
		c.Reject(errors.New("a long entry has something other than publishes"))
	}
}

func codeOp(c *codec.Coder, op *Op) {
	var kind OpKind
	if !c.Reading() {
		kind = kindOf(*op)
		c.Needs(kind.since())
	}
	codec.Uint(c, &kind)
	if c.Reading() {
		sample, known := operations[kind]
		if !known {
			c.Reject(fmt.Errorf("this fanlog knows no operation of kind %d", kind))
			return
		}
		*op = reflect.New(reflect.TypeOf(sample).Elem()).Interface().(Op)
	}
	codec.Nested(c, (*op).code)
}

// Encode appends the entry's bytes to dst, and returns the oldest format that can read them.
func (e *Entry) Encode(dst []byte) ([]byte, format.Version) {
	data, needs := codec.EncodeVersioned(dst, e.code)
	data[len(dst)] = byte(needs)
	return data, needs
}

// Needs returns the format that must be active for an operation. A [StartOp] brings its own.
func Needs(op Op) format.Version {
	if _, isStart := op.(*StartOp); isStart {
		return format.Oldest
	}
	_, needs := codec.EncodeVersioned(nil, func(c *codec.Coder) { codeOp(c, &op) })
	return needs
}

// DecodeEntry reads an entry's bytes, and shares their memory. Without any it has no operations.
func DecodeEntry(index journal.Index, data []byte) (Entry, error) {
	e := Entry{Index: index}
	if len(data) > 0 && format.Version(data[0]) > format.Newest {
		return e, format.Newest.Refuse("it", int(data[0]))
	}
	if err := codec.Decode(data, e.code); err != nil {
		return e, fmt.Errorf("%w: %w", journal.ErrDamaged, err)
	}
	return e, nil
}

// DecodeStored gives no operations for the entries that Raft has made for itself.
func DecodeStored(stored journal.Entry) (Entry, error) {
	if stored.Type != 0 {
		return Entry{Index: stored.Index}, nil
	}
	return DecodeEntry(stored.Index, stored.Data[0])
}

// Link is an entry's place among those of one leader. Raft may lose one of them
// and yet commit the next, if the node is elected again in between, and a
// publisher's order would then have a hole. So an entry counts only if it starts
// a chain or follows on from the last. A broker that runs alone leaves it zero.
type Link struct{ Chain, Number uint64 }

func (l *Link) code(c *codec.Coder) {
	codec.Uint(c, &l.Chain)
	codec.Uint(c, &l.Number)
}

func (l Link) follows(last Link) bool {
	return l.Number == 1 || l == Link{last.Chain, last.Number + 1}
}

// ErrOutOfChain refuses the operations of an entry that does not follow on: see [Link].
var ErrOutOfChain = api.ErrUnavailable.Withf("this node has stopped leading the cluster: connect again")

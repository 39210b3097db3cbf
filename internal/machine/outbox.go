package machine

import (
	"bytes"
	"math"
	"slices"

	"github.com/fanlog/fanlog/internal/machine/table"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// The outbox is how one slice of a wide namespace changes another. A letter is put in by the entry that
// causes it, and stays until its target has accepted it. The target notes each letter's number in
// the operation that carries it out, so that happens once, however often it is sent.
//
//	Outbox  target:8  number:8  ->  letter

// OnwardLog is the log of a [Part] that goes to the slice which has its partition.
const OnwardLog record.LogID = math.MaxUint32

// Letter has a Definition or a Body.
type Letter struct {
	// Seq rises from letter to letter, and with the clock, so that it never goes back for a shard that is restored.
	Seq        uint64
	Definition []byte
	// Follows is the number of the definition before this one.
	Follows uint64
	// Body is a block's. Partition is for those of its messages that a created topic stores.
	Body      []byte
	Partition int
	// Required are the messages that must be stored, by their index in the block.
	Required []int
	// Failure, unless empty, is why the message has been refused. It is to be kept in [UndeliveredQueue].
	Failure string
}

func (l *Letter) code(c *codec.Coder) {
	codec.Uint(c, &l.Seq)
	codec.Bytes(c, &l.Definition)
	codec.Bytes(c, &l.Body)
	codec.Int(c, &l.Partition)
	codec.Slice(c, &l.Required, codec.Int)
	codec.String(c, &l.Failure)
	codec.Uint(c, &l.Follows)
}

// Posted is messages of a publish that have gone into the outbox.
type Posted struct {
	To  int
	Seq uint64
	// Places has that of each message in its publish.
	Places []int
}

func outboxKey(to int) state.Key { return state.Outbox.Key().Uint64(uint64(to)) }

func (m *Machine) nextLetter() uint64 {
	m.lastLetter = max(m.lastLetter+1, uint64(m.now))
	m.state.Save(sliceKey, m.codeSlice)
	return m.lastLetter
}

func (m *Machine) post(to int, l *Letter) {
	m.count(1)
	m.state.Save(outboxKey(to).Uint64(l.Seq), l.code)
	m.out.Posted = append(m.out.Posted, to)
}

// postOnward puts the parts of a publish that are for other slices into the outbox. There they are stored.
func (m *Machine) postOnward(published *Published) {
	op := &published.publication
	for _, p := range op.parts {
		if p.Source.Log != OnwardLog {
			continue
		}
		letter := Letter{Seq: m.nextLetter(), Body: p.Body, Partition: int(p.Source.Partition)}
		posted := Posted{To: letter.Partition % m.slice.Width, Seq: letter.Seq}
		for i := range p.Block.Len() {
			place := p.Block.Place(i)
			posted.Places, published.Results[place].Stored = append(posted.Places, place), true
			if _, required := slices.BinarySearch(op.Required, place); required {
				letter.Required = append(letter.Required, i)
			}
		}
		m.post(posted.To, &letter)
		published.Posted = append(published.Posted, posted)
	}
}

// Letters returns the first of those for a slice: up to so many, and beyond the first up to so many bytes.
func (v View) Letters(to, count, size int) (letters []Letter) {
	for key, value := range v.m.state.Scan(outboxKey(to), outboxKey(to)) {
		size -= len(value)
		var l Letter
		if len(letters) == count || (size < 0 && len(letters) > 0) || !v.m.state.Decode(key, bytes.Clone(value), l.code) {
			break
		}
		letters = append(letters, l)
	}
	return letters
}

// CountLetters reads the whole outbox, and counts those for each slice.
func (o Offline) CountLetters() map[int]int {
	counts := map[int]int{}
	for key, value := range o.m.state.Scan(state.Outbox.Key(), state.Outbox.Key()) {
		o.m.state.Decode(key, value, new(Letter).code)
		counts[int(table.KeyNumber(key))]++
	}
	return counts
}

// OwedDefinition returns the number of the last definition if a slice may lack that, and else zero.
func (v View) OwedDefinition(to int) uint64 {
	if _, owed := v.m.state.Get(outboxKey(to).Uint64(v.m.lastDefinition)); owed {
		return v.m.lastDefinition
	}
	return 0
}

// TrimOutboxOp removes the letters that a slice has accepted.
type TrimOutboxOp struct {
	To      int
	Through uint64
}

func (op *TrimOutboxOp) code(c *codec.Coder) {
	codec.Int(c, &op.To)
	codec.Uint(c, &op.Through)
}

func (op *TrimOutboxOp) apply(m *Machine) error {
	last := outboxKey(op.To).Uint64(op.Through)
	for key := range m.state.Scan(outboxKey(op.To), outboxKey(op.To)) {
		if bytes.Compare(key, last) > 0 {
			break
		}
		m.count(1)
		m.state.Delete(key)
	}
	return nil
}

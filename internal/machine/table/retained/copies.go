package retained

import (
	"fmt"

	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// A queue can refer only to a log, so a message is copied to its namespace's hidden one when a
// session first needs it. The copy is pinned for as long as the message is retained, and all
// sessions that are sent it in the same way share it:
//
//	RetainedCopies  path  ->  (address, log, offset, size)...

// maxCopies bounds the shared copies of one message.
const maxCopies = 4

// Address is what a copy says of the subscription that it is for.
type Address struct {
	QoS uint8
	ID  uint32
}

// Copy is a retained message in a hidden log.
type Copy struct {
	Address
	Source record.Source
	Offset record.Offset
	Bytes  uint32
}

// Copies are those of one message.
type Copies []Copy

func (all *Copies) code(c *codec.Coder) {
	codec.Slice(c, (*[]Copy)(all), func(c *codec.Coder, one *Copy) {
		codec.Uint(c, &one.QoS)
		codec.Uint(c, &one.ID)
		codec.Uint(c, &one.Source.Log)
		codec.Int(c, &one.Offset)
		codec.Uint(c, &one.Bytes)
	})
}

// For returns the one with that address.
func (all Copies) For(to Address) (Copy, bool) {
	for _, one := range all {
		if one.Address == to {
			return one, true
		}
	}
	return Copy{}, false
}

// Full reports whether no more can be shared.
func (all Copies) Full() bool { return len(all) >= maxCopies }

// Pins is told of the references that the table takes and gives up.
type Pins interface {
	Pin(source record.Source, offset record.Offset, count int)
	Unpin(source record.Source, offset record.Offset, count int)
}

// Copies returns those of a topic's message.
func (t *Table) Copies(namespace record.LogID, topic string) (all Copies) {
	t.store.Load(pathKey(state.RetainedCopies, topicPath(namespace, topic)), all.code)
	return all
}

// Share notes one more copy of a topic's message, whose copies must not be [Copies.Full].
func (t *Table) Share(namespace record.LogID, topic string, one Copy) {
	all := append(t.Copies(namespace, topic), one)
	t.store.Save(pathKey(state.RetainedCopies, topicPath(namespace, topic)), all.code)
	t.pins.Pin(one.Source, one.Offset, 1)
}

func (t *Table) dropCopies(path []byte) {
	var all Copies
	key := pathKey(state.RetainedCopies, path)
	if !t.store.Load(key, all.code) {
		return
	}
	t.store.Delete(key)
	for _, one := range all {
		if t.pins != nil {
			t.pins.Unpin(one.Source, one.Offset, 1)
		}
	}
}

// ForgetCopies is for a repair, which counts all references anew. They are made again when needed.
func (t *Table) ForgetCopies() {
	for key := range t.store.Scan(state.RetainedCopies.Key(), state.RetainedCopies.Key()) {
		t.store.Delete(key)
	}
}

// References calls visit for each copy in saved state.
func References(saved state.Reader, visit func(source record.Source, offset record.Offset, count int)) error {
	for _, value := range saved.Scan(state.RetainedCopies.Key(), state.RetainedCopies.Key()) {
		var all Copies
		if err := codec.Decode(value, all.code); err != nil {
			return fmt.Errorf("reading the copies of a retained message: %w", err)
		}
		for _, one := range all {
			visit(one.Source, one.Offset, 1)
		}
	}
	return saved.Err()
}

package endurance

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/fanlog/fanlog/api"
)

// label says who published a message, and as which of theirs.
type label struct{ publisher, sequence uint32 }

// message returns the one message that has this label. Even publishers use a
// created topic. A few values are large, so that checkpoints come often, and a
// few messages are rare, so that segments are rewritten for them.
func (l label) message() api.Message {
	root, kind, repeats := "orders", "common", 16
	if l.publisher%2 == 1 {
		root = "jobs"
	}
	switch {
	case l.rare():
		kind = "rare"
	case l.sequence%16 == 1:
		repeats = 8 << 10
	}
	stamp := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, l.publisher), l.sequence)
	return api.Message{Topic: root + "/" + kind, Key: []byte{byte(l.sequence % 61)}, Value: bytes.Repeat(stamp, repeats)}
}

func (l label) rare() bool { return l.sequence%50 == 0 }

func labelOf(r api.Record) (label, error) {
	if len(r.Value) >= 8 {
		l := label{binary.BigEndian.Uint32(r.Value), binary.BigEndian.Uint32(r.Value[4:])}
		if m := l.message(); m.Topic == r.Topic && bytes.Equal(m.Key, r.Key) && bytes.Equal(m.Value, r.Value) {
			return l, nil
		}
	}
	return label{}, fmt.Errorf("message %v is none that was published", r.ID)
}

// ledger is what the clients have been told.
type ledger struct {
	mu           sync.Mutex
	acknowledged map[label]api.ID
	delivered    map[label]api.ID
	receipts     map[api.Receipt]bool
	// completed holds how many had been completed before each.
	completed map[label]int
}

func newLedger() *ledger {
	return &ledger{
		acknowledged: map[label]api.ID{}, delivered: map[label]api.ID{},
		receipts: map[api.Receipt]bool{}, completed: map[label]int{},
	}
}

func (l *ledger) acknowledge(labels []label, results []api.PublishResult) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, r := range results {
		l.acknowledged[labels[i]] = r.ID
	}
}

func (l *ledger) completions() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.completed)
}

// deliver judges a delivery whose pull began after so many completions.
func (l *ledger) deliver(d api.Delivery, completions int) (label, error) {
	of, err := labelOf(d.Record)
	if err != nil {
		return of, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if turn, ok := l.completed[of]; ok && turn < completions {
		return of, fmt.Errorf("%+v was completed, and has come back", of)
	}
	if id, ok := l.delivered[of]; ok && id != d.ID {
		return of, fmt.Errorf("%+v is stored twice, as %v and %v", of, id, d.ID)
	}
	if l.receipts[d.Receipt] {
		return of, fmt.Errorf("receipt %v was handed out twice", d.Receipt)
	}
	l.delivered[of], l.receipts[d.Receipt] = d.ID, true
	return of, nil
}

func (l *ledger) complete(labels []label) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, of := range labels {
		l.completed[of] = len(l.completed)
	}
}

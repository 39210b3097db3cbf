package broker

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"sync"

	"github.com/fanlog/fanlog/internal/machine/table/dedup"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// RequestID lets a client send a publish again without making a duplicate.
type RequestID = dedup.RequestID

type producerAlias struct{ given, used uint64 }

// alias puts another id in place of the one that a client has chosen, so that
// no user can pose as another's producer.
func (s *Session) alias(p RequestID) RequestID {
	if p.ID == 0 || s.Identity().IsUnchecked() {
		return p
	}
	a := s.producer.Load()
	if a == nil || a.given != p.ID {
		sum := sha256.Sum256(binary.BigEndian.AppendUint64([]byte(s.Identity().User()), p.ID))
		a = &producerAlias{p.ID, binary.BigEndian.Uint64(sum[:]) | 1}
		s.producer.Store(a)
	}
	p.ID = a.used
	return p
}

// resends does for the publishes that skip the journal what producers does for
// the others. It need not be durable, since subscriptions are not.
type resends struct {
	mu    sync.Mutex
	swept record.Time
	byID  map[uint64]*resender
}

type resender struct {
	heard   record.Time
	highest uint64
	skipped []uint64 // the unanswered sequences that skipped the journal, ascending
}

// note takes a publish that could skip the journal or not. It reports whether it
// may, or else whether it did when it was first sent.
func (rs *resends) note(p RequestID, couldSkip bool, now record.Time) (skips, delivered bool) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.swept.Add(dedup.ClientLife) <= now {
		maps.DeleteFunc(rs.byID, func(_ uint64, r *resender) bool { return r.heard.Add(dedup.ClientLife) <= now })
		rs.swept = now
	}
	r := rs.byID[p.ID]
	if r == nil {
		if rs.byID == nil {
			rs.byID = map[uint64]*resender{}
		}
		r = &resender{}
		rs.byID[p.ID] = r
	}
	r.heard = now
	if p.Sequence <= r.highest {
		_, delivered = slices.BinarySearch(r.skipped, p.Sequence)
		return false, delivered
	}
	answered, _ := slices.BinarySearch(r.skipped, p.Unanswered)
	r.highest, r.skipped = p.Sequence, r.skipped[max(answered, len(r.skipped)-dedup.MaxUnanswered):]
	if couldSkip {
		r.skipped = append(r.skipped, p.Sequence)
	}
	return couldSkip, false
}

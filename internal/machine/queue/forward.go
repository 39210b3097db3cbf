package queue

import "github.com/fanlog/fanlog/internal/storage/codec"

// Claim names one message by where it stood when it was read.
type Claim struct {
	cursor Cursor
	seq    Seq
}

// Claim returns that of the entry's message i.
func (e *Entry) Claim(i int) Claim {
	return Claim{Cursor{e.state, place{e.at.rank, e.at.seq + Seq(i)}}, e.seq + Seq(i)}
}

// CodeClaim lists the fields of a claim.
func CodeClaim(c *codec.Coder, claim *Claim) {
	claim.cursor.Code(c)
	codec.Uint(c, &claim.seq)
}

func (q *Queue) claimed(c Claim) (Entry, bool) {
	if c.cursor.Done() {
		return Entry{}, false
	}
	cursor := c.cursor
	e, ok := q.Next(&cursor, 1<<c.cursor.state, 1)
	return e, ok && e.seq == c.seq && e.at == c.cursor.at
}

// Stands reports whether a claimed message is still where it was.
func (q *Queue) Stands(c Claim) bool {
	_, ok := q.claimed(c)
	return ok
}

// Forward removes claimed messages whose copies have been published: as dead letters, or else as moved.
func (q *Queue) Forward(claims []Claim, dead bool) {
	q.touch()
	for _, c := range claims {
		e, ok := q.claimed(c)
		if !ok {
			continue
		}
		run := q.take(&e)
		q.finish(&run, e.Blocked())
		q.forget(&run)
		if !dead {
			q.moved++
			continue
		}
		q.deadLettered++
		if e.at.rank != failedLetter {
			*q.exits(e.at.rank)++
		}
	}
	q.leases.tidy()
}

// LeasedRefs returns where the messages are stored whose receipts have a lease.
func (q *Queue) LeasedRefs(receipts []Receipts) (refs []Ref) {
	q.eachLease(&Settlement{Verb: Complete, Receipts: receipts}, func(i int, r Receipts) int {
		l := &q.leases.list[i]
		stored := q.store.refs(&l.Run)
		for seq := r.First; seq < r.End; seq++ {
			refs = append(refs, stored.Ref(int(seq-l.deliverySeq)))
		}
		return i
	})
	return refs
}

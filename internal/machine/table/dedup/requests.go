package dedup

import (
	"cmp"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// RequestID lets a client send a publish again without making a duplicate. Its
// zero value asks for no such care.
type RequestID struct {
	// ID is random, and Sequence numbers the client's publishes from 1.
	ID, Sequence uint64
	// Unanswered is the lowest sequence whose answer the client still lacks.
	Unanswered uint64
}

// Code lists its fields.
func (p *RequestID) Code(c *codec.Coder) {
	codec.Uint(c, &p.ID)
	codec.Uint(c, &p.Sequence)
	codec.Uint(c, &p.Unanswered)
}

const (
	// ClientLife is how long a silent producer is remembered. Clients give up
	// sending again well before.
	ClientLife = 5 * time.Minute
	// MaxUnanswered bounds the messages whose results one producer has not seen.
	MaxUnanswered = 1 << 22
)

// Requests holds the answers that clients may not have got.
type Requests map[uint64]*client

// Recall returns the results of a publish that has been applied before. One that
// was refused changed nothing, and is simply tried again.
func (ps Requests) Recall(from RequestID, count int) ([]api.PublishResult, error) {
	p := ps[from.ID]
	if p == nil {
		return nil, nil
	}
	i, found := p.search(from.Sequence)
	switch {
	case found && len(p.answers[i].results) == count:
		return p.answers[i].results, nil
	case found || from.Sequence < p.unanswered:
		return nil, api.ErrInvalid.Withf("producer %d has used sequence %d before: give each publish a higher one", from.ID, from.Sequence)
	case p.messages > MaxUnanswered && from.Unanswered <= p.unanswered:
		return nil, api.ErrTooLarge.Withf("producer %d has more than %d messages unanswered: read the answers, and say so with the next publish", from.ID, MaxUnanswered)
	}
	return nil, nil
}

// Remember keeps the results of a publish.
func (ps Requests) Remember(from RequestID, results []api.PublishResult, now record.Time) {
	if from.ID == 0 {
		return
	}
	p := ps[from.ID]
	if p == nil {
		p = &client{}
		ps[from.ID] = p
	}
	p.heard, p.unanswered, p.changed = now, max(p.unanswered, from.Unanswered), true
	for len(p.answers) > 0 && p.answers[0].sequence < p.unanswered {
		p.messages -= len(p.answers[0].results)
		p.answers[0], p.answers = answer{}, p.answers[1:]
	}
	i, _ := p.search(from.Sequence)
	p.answers = slices.Insert(p.answers, i, answer{from.Sequence, results})
	p.messages += len(results)
}

// Due reports whether Forget has work.
func (ps Requests) Due(now record.Time) bool {
	for _, p := range ps {
		if p.expired(now) {
			return true
		}
	}
	return false
}

type client struct {
	heard      record.Time
	unanswered uint64
	answers    []answer // sorted by sequence
	messages   int      // in answers
	changed    bool
}

func (p *client) search(sequence uint64) (int, bool) {
	return slices.BinarySearchFunc(p.answers, sequence, func(a answer, s uint64) int { return cmp.Compare(a.sequence, s) })
}

func (p *client) expired(now record.Time) bool { return p.heard.Add(ClientLife) <= now }

func (p *client) code(c *codec.Coder) {
	codec.Int(c, &p.heard)
	codec.Uint(c, &p.unanswered)
	codec.Slice(c, &p.answers, func(c *codec.Coder, a *answer) {
		codec.Uint(c, &a.sequence)
		codec.Slice(c, &a.results, codeResult)
		if c.Reading() {
			p.messages += len(a.results)
		}
	})
}

type answer struct {
	sequence uint64
	results  []api.PublishResult
}

func clientKey(id uint64) state.Key { return state.Producers.Key().Uint64(id) }

// Save saves what has changed.
func (ps Requests) Save(s *table.Store) {
	for id, p := range ps {
		if p.changed {
			s.Save(clientKey(id), p.code)
			p.changed = false
		}
	}
}

// LoadRequests reads the table.
func LoadRequests(s *table.Store) Requests {
	ps := Requests{}
	for key, value := range s.Scan(state.Producers.Key(), state.Producers.Key()) {
		p := &client{}
		s.Decode(key, value, p.code)
		ps[table.KeyNumber(key)] = p
	}
	return ps
}

// Forget deletes the clients that have fallen silent.
func (ps Requests) Forget(s *table.Store, now record.Time) {
	for id, p := range ps {
		if p.expired(now) {
			delete(ps, id)
			s.Delete(clientKey(id))
		}
	}
}

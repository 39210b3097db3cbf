package broker

import (
	"maps"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/delivery/live"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// What travels to and from a feed is coded, since JSON would change bytes that are not text.

// interest is in the messages that a spec selects, or else in the notices of a queue.
type interest struct {
	queue string
	spec  route.Spec
}

// encode gives the same text for the same interest.
func (in *interest) encode() string { return string(codec.Encode(nil, in.code)) }

func (in *interest) code(c *codec.Coder) {
	s := &in.spec
	codec.String(c, &in.queue)
	codec.Slice(c, &s.Filters, codec.String)
	codec.String(c, &s.Syntax)
	codec.Bool(c, &s.AllowGlob)
	codec.String(c, &s.ExcludeFrom)
	codec.String(c, &s.Where)
	codec.Bool(c, (*bool)(&s.Scope))
	names := slices.Sorted(maps.Keys(s.MatchHeaders))
	if c.Reading() {
		s.MatchHeaders = api.HeaderMatch{}
	}
	codec.Slice(c, &names, func(c *codec.Coder, name *string) {
		codec.String(c, name)
		values := s.MatchHeaders[*name]
		codec.Slice(c, &values, codec.String)
		if c.Reading() {
			s.MatchHeaders[*name] = values
		}
	})
}

func codeBatch(c *codec.Coder, batch *live.Batch) {
	codec.Slice(c, &batch.Lost, func(c *codec.Coder, loss *live.Loss) {
		codec.Uint(c, &loss.ID)
		codec.Int(c, &loss.Count)
	})
	codec.Slice(c, &batch.Records, func(c *codec.Coder, t *live.Tagged) {
		if c.Reading() {
			t.Record = new(api.Record)
		}
		codec.String(c, &t.Tag)
		codeRecord(c, t.Record)
	})
}

// codeRecord changes nothing while it writes, since feeds share their records.
func codeRecord(c *codec.Coder, r *api.Record) {
	id, timestamp := r.ID[:], record.TimeOf(r.Timestamp)
	codec.Bytes(c, &id)
	codec.Int(c, &timestamp)
	if c.Reading() {
		copy(r.ID[:], id)
		r.Timestamp = timestamp.Time()
	}
	for _, text := range [...]*string{&r.Topic, &r.From, &r.User, &r.ReplyTo, &r.CorrelationID} {
		codec.String(c, text)
	}
	codeNullable(c, &r.Key)
	codeNullable(c, &r.Value)
	codec.Slice(c, (*[]api.Header)(&r.Headers), func(c *codec.Coder, h *api.Header) {
		codec.String(c, &h.Key)
		codec.String(c, &h.Value)
	})
	codec.Int(c, &r.Partition)
	codec.Int(c, &r.Offset)
	codec.String(c, &r.Envelope)
}

// codeNullable keeps nil apart from empty.
func codeNullable(c *codec.Coder, field *[]byte) {
	isSet := *field != nil
	codec.Bool(c, &isSet)
	if !isSet {
		return
	}
	codec.Bytes(c, field)
	if *field == nil {
		*field = []byte{}
	}
}

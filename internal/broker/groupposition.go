package broker

import (
	"encoding/base64"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// position is how far a member has read beyond the group's commits. The member keeps it, as
// text, and the broker does not: only the member knows whether an answer arrived. It is void
// for any other member, and in a partition that has changed hands since.
//
//	base64url( member id  count  (log  partition  generation of the claim  next offset)... )
type position struct {
	memberID string
	places   []heldOffset
}

type heldOffset struct {
	hold
	next record.Offset
}

// hold is one member's time with one partition.
type hold struct {
	source record.Source
	since  int64
}

func (p *position) code(c *codec.Coder) {
	codec.String(c, &p.memberID)
	codec.Slice(c, &p.places, func(c *codec.Coder, at *heldOffset) {
		queue.CodeSource(c, &at.source)
		codec.Int(c, &at.since)
		codec.Int(c, &at.next)
	})
}

func (p *position) text() string {
	return base64.RawURLEncoding.EncodeToString(codec.Encode(nil, p.code))
}

// maxPositionBytes bounds the memory that decoding one takes.
const maxPositionBytes = 1 << 20

var errPosition = api.ErrInvalid.Withf("position is not one that a poll answered with: pass the last answer's unchanged, or leave it out to resume from the commit")

// parsePosition returns the next offsets that a position holds for a member.
func parsePosition(text, memberID string) (map[hold]record.Offset, error) {
	var p position
	data, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(data) > maxPositionBytes || codec.Decode(data, p.code) != nil {
		return nil, errPosition
	}
	next := map[hold]record.Offset{}
	if p.memberID == memberID {
		for _, at := range p.places {
			next[at.hold] = at.next
		}
	}
	return next, nil
}

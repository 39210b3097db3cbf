package amqp

import (
	"slices"

	"github.com/fanlog/fanlog/internal/broker"
)

// receipt stands for a delivery until it is settled.
type receipt struct {
	broker.Held
	// via is nil unless another slice has the delivery. Then only Seq is set, which is its tag on the link.
	via *link
}

// settlements gathers the outcomes of deliveries. Its zero value has none.
type settlements struct {
	own    broker.Settlements
	linked []tagRange
}

// tagRange is deliveries of one link that have the same outcome.
type tagRange struct {
	via        *link
	outcome    broker.Outcome
	first, end uint64
}

func (t tagRange) write(w writer) writer {
	return w.octet(uint8(t.outcome)).longLong(t.first).longLong(t.end)
}

func (s *settlements) add(r receipt, outcome broker.Outcome) {
	if r.via == nil {
		s.own.Add(r.Held, outcome)
		return
	}
	tag := uint64(r.Seq)
	if n := len(s.linked); n > 0 {
		if last := &s.linked[n-1]; last.via == r.via && last.outcome == outcome && last.end == tag {
			last.end++
			return
		}
	}
	s.linked = append(s.linked, tagRange{r.via, outcome, tag, tag + 1})
}

// settleNow proposes settlements, each in its slice, and empties them.
func (c *conn) settleNow(s *settlements) {
	if !s.own.IsEmpty() {
		c.note(c.session.SettleHeld(&s.own))
	}
	for len(s.linked) > 0 {
		l := s.linked[0].via
		l.tell(linkSettle, func(w writer) writer {
			s.linked = slices.DeleteFunc(s.linked, func(t tagRange) bool {
				if t.via == l {
					w = t.write(w)
				}
				return t.via == l
			})
			return w
		})
		c.links.touch(l)
	}
	s.linked = nil
}

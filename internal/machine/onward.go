package machine

import (
	"slices"
	"strings"

	"github.com/fanlog/fanlog/internal/storage/envelope"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// CheckOnward refuses a publish whose messages for other slices would be refused there by the definitions
// alone, which every slice has. It is no part of apply, and leaves what is too costly to route to its target.
func (n Namespace) CheckOnward(op *PublishOp) error {
	var w exchangeWalk
	var r record.Record
	for _, p := range op.Parts {
		if p.Source.Log != OnwardLog {
			continue
		}
		if err := p.Decode(); err != nil {
			return err
		}
		for i := range p.Block.Len() {
			p.Block.Record(i, &r)
			place := p.Block.Place(i)
			_, required := slices.BinarySearch(op.Required, place)
			if err := n.state.checkOnward(&r, required, &w); err != nil {
				return InBatch(err, place, op.Count)
			}
		}
	}
	return nil
}

func (s *namespaceState) checkOnward(r *record.Record, required bool, w *exchangeWalk) error {
	if r.Queue != "" && !envelope.IsAMQP(r.Envelope) {
		_, err := s.addressee(r.Queue)
		return err
	}
	if !required || w.steps >= MaxComparisons {
		return nil
	}
	wanted := false
	take := func(*queueState) { wanted = true }
	first, _, _ := strings.Cut(r.Topic, "/")
	if r.Queue != "" {
		s.routeByDefault(r, take)
	} else if _, wanted = s.topics.Get(first); !wanted {
		s.eachQueueOf(r, w, MaxComparisons, take)
	}
	if wanted || w.steps >= MaxComparisons {
		return nil
	}
	return errUnwanted
}

package machine

import (
	"github.com/fanlog/fanlog/internal/storage/format"
)

// Publishes that follow each other in an entry are fanned out as one, so that many small ones
// cost each queue as much as one batch does. The results are those of applying them in turn.

// maxTogether bounds the messages of such publishes. Larger ones have nothing to gain.
const maxTogether = 4096

// plainPublish returns nil unless an operation does nothing but publish, while nothing is refused,
// and its result does not depend on the messages of the operations before it.
func plainPublish(op Op) *PublishOp {
	switch op.(type) {
	case *PublishOp, *PublishEachOp, *PipelineOp:
		if publish := MessagesOf(op); publish.DedupWindow == 0 {
			return publish
		}
	}
	return nil
}

// together returns those of the first operations that can be published as one, if they are several.
func (m *Machine) together(ops []Op) []*Published {
	if len(ops) < 2 || m.format == format.V1 {
		return nil
	}
	first := plainPublish(ops[0])
	if first == nil || plainPublish(ops[1]) == nil || m.namespaces[first.Namespace.Name] == nil {
		return nil
	}
	var publishes []*Published
	newest := map[uint64]uint64{} // each client's sequence, since a repeat has to meet its first
	messages := 0
	for _, op := range ops {
		p := plainPublish(op)
		if p == nil || p.Namespace.Name != first.Namespace.Name || messages+p.Count > maxTogether {
			break
		}
		if from := p.Request; from.ID != 0 {
			results, err := m.requests.Recall(from, p.Count)
			if results != nil || err != nil || from.Sequence <= newest[from.ID] || from.Unanswered > from.Sequence {
				break
			}
			newest[from.ID] = from.Sequence
		}
		publishes, messages = append(publishes, &Published{publication: publication{PublishOp: p}}), messages+p.Count
	}
	return publishes
}

// applyFirst applies the first of some operations, or several, and returns how many.
func (m *Machine) applyFirst(ops []Op, results []Result) int {
	publishes := m.together(ops)
	if len(publishes) > 1 && m.publishAll(publishes) == nil {
		for i, p := range publishes {
			results[i].Published = p
		}
		return len(publishes)
	}
	n := max(len(publishes), 1) // if one is refused, each has to find out for itself
	for i, op := range ops[:n] {
		m.result = &results[i]
		m.result.Err = m.apply(op)
	}
	return n
}

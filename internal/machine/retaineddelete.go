package machine

import "github.com/fanlog/fanlog/internal/storage/codec"

// DeleteRetainedOp deletes the retained messages of topics that one step of a search has found.
type DeleteRetainedOp struct {
	Namespace string
	Topics    []string
}

func (op *DeleteRetainedOp) code(c *codec.Coder) {
	codec.String(c, &op.Namespace)
	codec.Slice(c, &op.Topics, codec.String)
}

func (op *DeleteRetainedOp) apply(m *Machine) error {
	namespace := m.namespace(op.Namespace).id()
	for _, topic := range op.Topics {
		m.retained.Delete(namespace, topic)
	}
	return nil
}

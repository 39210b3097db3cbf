package machine

import (
	"bytes"

	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// The broker keeps one value for package declare: what configurations have said.

var declaredKey = state.Meta.Key().Text("declared")

// SetDeclaredOp replaces the value that [View.Declared] returns, unless it has none, and marks objects.
type SetDeclaredOp struct {
	Value []byte
	Marks []Object
}

func (op *SetDeclaredOp) code(c *codec.Coder) {
	codec.Bytes(c, &op.Value)
	codec.Slice(c, &op.Marks, codeObject)
}

func (op *SetDeclaredOp) apply(m *Machine) error {
	if len(op.Value) > 0 {
		m.state.Put(declaredKey, bytes.Clone(op.Value))
	}
	for i := range op.Marks {
		m.mark(&op.Marks[i])
	}
	return nil
}

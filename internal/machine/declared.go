package machine

import (
	"bytes"

	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// The broker keeps one value for package declare: what configurations have said.

var declaredKey = state.Meta.Key().Text("declared")

// SetDeclaredOp replaces the value that [View.Declared] returns.
type SetDeclaredOp struct{ Value []byte }

func (op *SetDeclaredOp) code(c *codec.Coder) { codec.Bytes(c, &op.Value) }

func (op *SetDeclaredOp) apply(m *Machine) error {
	m.state.Put(declaredKey, bytes.Clone(op.Value))
	return nil
}

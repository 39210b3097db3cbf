package machine

import (
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// The active format rises only in a [StartOp]. So it never changes while a broker serves,
// and no operation is prepared for one format and applied in another.
//
//	what is new      how it is held back until then
//	an operation     by its place in the list of kinds
//	a field          by [codec.Since]
//	a meaning        by a test of the machine's format, with the old meaning in a format1 file
//
// [Needs] finds the first two, which the shard refuses, so that no node is sent what it cannot read.

// migrations bring the state of the format before to each one.
var migrations = map[format.Version][]func(*Machine){
	format.V2: {
		(*Machine).noteGroupsStarts,
		(*Machine).liftSessionDefaults,
		func(m *Machine) { m.accounts.MigrateToFormat2(m.state) },
	},
}

func (m *Machine) raiseFormat(to format.Version) {
	for m.format < to {
		m.state.EditCatalog(func() { m.format++ })
		for _, migrate := range migrations[m.format] {
			migrate(m)
		}
	}
}

// codeFormat leaves out the first format, which had no such field, nor the numbers after it.
func codeFormat(c *codec.Coder, v *format.Version, after ...*uint64) {
	codec.Since(c, format.V2, func(c *codec.Coder) {
		if c.Reading() || *v > format.V1 {
			codec.Uint(c, v)
			for _, n := range after {
				codec.Uint(c, n)
			}
		}
	})
	if c.Reading() {
		*v = max(*v, format.V1)
	}
}

package broker

import (
	"errors"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/disk"
	"github.com/fanlog/fanlog/internal/format"
)

// The active format rises only in a [startOp]. So it never changes while a broker serves,
// and no operation is prepared for one format and applied in another.
//
//	what is new      how it is held back until then
//	an operation     by its place in the list of kinds
//	a field          by [codec.Since]
//	a meaning        by a test of the machine's format, with the old meaning in a format1 file
//
// [Broker.encode] refuses the first two, so that no node is sent what it cannot read.

// migrations bring the state of the format before to each one.
var migrations = map[format.Version][]func(*machine){
	format.V2: {
		(*machine).noteGroupsStarts,
		(*machine).liftSessionDefaults,
		(*machine).migrateAccounts,
	},
}

// Format returns the active format.
func (b *Broker) Format() format.Version {
	b.catalog.RLock()
	defer b.catalog.RUnlock()
	return b.format
}

func (m *machine) raiseFormat(to format.Version) {
	for m.format < to {
		m.editCatalog(func() { m.format++ })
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

// encode appends an entry's bytes to dst. It sets aside, as refused, the calls that
// need a newer format than the active one.
func (b *Broker) encode(dst []byte, e *entry) []byte {
	data, needs := codec.EncodeVersioned(dst, e.code)
	if needs == format.V1 {
		return data
	}
	if active := b.Format(); needs > active && e.calls[0].op.kind() != opStart {
		e.refuseNewerThan(active)
		data, needs = codec.EncodeVersioned(dst, e.code)
	}
	data[len(dst)] = byte(needs) // the entry's first field
	return data
}

func (e *entry) refuseNewerThan(active format.Version) {
	e.calls = slices.DeleteFunc(e.calls, func(c *call) bool {
		_, needs := codec.EncodeVersioned(nil, func(coder *codec.Coder) { codeCall(coder, &c) })
		if needs > active {
			c.err = errUpgrading(needs)
			e.refused = append(e.refused, c)
		}
		return needs > active
	})
}

func errUpgrading(needs format.Version) error {
	return api.ErrInvalid.Withf(`this needs %v, which some nodes of the cluster cannot run yet: finish the upgrade ("fanlog cluster status" shows each node's version)`, needs)
}

// markFolder raises the folder's FORMAT, so that older programs leave it alone. It must
// succeed before a state of that format is saved. The caller holds keeping.
func (b *Broker) markFolder(v format.Version) error {
	if v <= b.folderFormat {
		return nil
	}
	err := raiseFormatFile(b.room.disk, v)
	if errors.Is(err, disk.ErrFull) && b.room.dropBallast() {
		err = raiseFormatFile(b.room.disk, v)
	}
	if err == nil {
		b.folderFormat = v
	}
	return err
}

package machine_test

import (
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/machine/table/keyindex"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// indexKeys proposes so many records from a position on.
func (d *driver) indexKeys(c *command) machine.Op {
	from := d.position(c.word())
	step := machine.IndexStep{Span: machine.Span{Source: from.Source, Next: from.Offset, End: from.Offset + record.Offset(c.number("count"))}}
	for o := step.Next; o < step.End; o++ {
		r := d.read(queue.Ref{Source: from.Source, Offset: o})
		step.Records = append(step.Records, keyindex.Keyed{Entry: keyindex.Entry{Offset: o}, Hash: keyindex.HashOf(r.Key)})
	}
	return &machine.IndexKeysOp{Steps: []machine.IndexStep{step}}
}

// compact moves a horizon to a position.
func (d *driver) compact(c *command) machine.Op {
	to := d.position(c.word())
	return &machine.CompactOp{Log: to.Source.Log, Horizons: []queue.Ref{to}}
}

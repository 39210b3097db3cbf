package machine_test

import (
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/storage/journal"
	"github.com/fanlog/fanlog/internal/storage/record"
)

func init() {
	operations["create-namespace"] = func(_ *driver, c *command) machine.Op { return &machine.CreateNamespaceOp{Namespace: c.namespace()} }
	operations["place"], operations["copy-control"], operations["collect"] = place, copyControl, collect
	views["show-shards"] = showShards
	views["note-control"] = func(d *driver, c *command) { d.controls[c.word()] = d.machine.View().Control() }
}

// place gives shards to the namespaces that it lists, and deletes one by its id.
func place(d *driver, c *command) machine.Op {
	next := d.machine.Catalog().Placement().Next()
	for _, namespace := range c.words() {
		next.AddShard(placement.Shard{Namespace: namespace})
	}
	if c.has("delete") {
		next.DeleteShard(placement.ShardID(c.number("delete")))
	}
	next.Version = uint64(c.numberOr("version", int(next.Version)))
	return &machine.PlaceOp{Map: *next, Limit: c.namespace().Limit}
}

// copyControl brings the machine to a state that the script has noted, as if that were shard 0's.
func copyControl(d *driver, c *command) machine.Op {
	op := d.controls[c.word()].Since(d.controls[c.text("since")])
	op.From, op.To = journal.Index(c.number("from")), journal.Index(c.number("to"))
	return op
}

func collect(d *driver, c *command) machine.Op {
	op := &machine.CollectOp{AtEnd: c.flag("at-end"), TrailPosition: machine.TrailPosition{
		Source: c.text("source"), Incarnation: record.Incarnation(c.numberOr("incarnation", 1)), Offset: record.Offset(c.number("offset")),
	}}
	c.report = func(r *machine.Result) { d.printf("next: %d", r.Number) }
	return op
}

func showShards(d *driver, _ *command) {
	m := d.machine.Catalog().Placement()
	d.printf("version %d, control index %d", m.Version, d.machine.View().ControlIndex())
	for _, s := range m.Shards {
		d.printf("%s", s.Describe())
	}
}

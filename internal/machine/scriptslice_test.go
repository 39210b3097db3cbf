package machine_test

import (
	"fmt"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
)

func init() {
	operations["accept"], operations["adopt"], operations["align"] = accept, adopt, align
	operations["trim-outbox"] = func(_ *driver, c *command) machine.Op {
		return &machine.TrimOutboxOp{To: c.number("to"), Through: letterNumber(c, "through")}
	}
	operations["redefine-queue"] = func(d *driver, c *command) machine.Op {
		q := d.queue(c, c.word())
		return &machine.RedefineQueueOp{Namespace: api.DefaultNamespace, Name: q.Name(), To: queueConfig(c, q.Config())}
	}
	operations["call-to-align"] = func(*driver, *command) machine.Op { return new(machine.AlignOp) }
	views["show-outbox"] = showOutbox
	views["note-definitions"] = func(d *driver, c *command) {
		d.definitions[c.word()] = codec.Encode(nil, new(d.machine.View().Definitions(api.DefaultNamespace)).Code)
	}
}

// Letters are numbered by the clock. Scripts count from their origin, where the first is 1.

func letterNumber(c *command, key string) uint64 {
	if n := c.number(key); n > 0 {
		return uint64(origin) + uint64(n) - 1
	}
	return 0
}

func shownNumber(seq uint64) uint64 { return max(seq+1, uint64(origin)) - uint64(origin) }

// accept takes messages, or with of= any other command as the definition.
func accept(d *driver, c *command) machine.Op {
	op := &machine.AcceptOp{From: c.number("from"), After: letterNumber(c, "after"), Seq: letterNumber(c, "letter"), Follows: letterNumber(c, "follows"), Failure: c.text("failure")}
	if name := c.text("of"); name != "" {
		op.Definition = operations[name](d, c)
		c.report = d.printUnheeded
	}
	if c.lines != nil {
		op.Publish = d.publish(c)
	}
	return op
}

func (d *driver) printUnheeded(r *machine.Result) {
	if r.Unheeded != nil {
		d.printf("unheeded: %s", refusal(r.Unheeded))
	}
}

// noted returns definitions that the script has noted, as if they were another slice's.
func (d *driver) noted(c *command) (definitions machine.Definitions) {
	check(d.t, codec.Decode(d.definitions[c.word()], definitions.Code))
	definitions.Last = letterNumber(c, "last")
	return definitions
}

func adopt(d *driver, c *command) machine.Op {
	return &machine.AdoptOp{From: c.number("from"), Offer: d.noted(c)}
}

func align(d *driver, c *command) machine.Op {
	c.report = d.printUnheeded
	return &machine.AlignOp{To: d.noted(c)}
}

func showOutbox(d *driver, _ *command) {
	v := d.machine.View()
	d.printf("%s", facts{}.add(true, "last definition %d", shownNumber(v.LastDefinition())).add(v.Doubt() != "", "in doubt: %s", v.Doubt()))
	for to := range v.Slice().Width {
		for _, l := range v.Letters(to, 100, 1<<20) {
			d.printf("to %d, letter %d: %s", to, shownNumber(l.Seq), describeLetter(l))
		}
	}
}

func describeLetter(l machine.Letter) string {
	if len(l.Definition) > 0 {
		return fmt.Sprintf("%s after %d", strings.TrimPrefix(fmt.Sprintf("%T", must(machine.DecodeDefinition(l.Definition))), "*machine."), shownNumber(l.Follows))
	}
	var values facts
	var r record.Record
	block := must(record.NewBlock(record.Stamp{}, l.Body))
	for i := range block.Len() {
		block.Record(i, &r)
		values = append(values, string(r.Value))
	}
	return fmt.Sprint(values.add(l.Failure != "", "refused"))
}

package broker

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/table/schemas"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/storage/envelope"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// directPrefix starts the topic of a message that names only a queue.
const directPrefix = "direct:"

// maxRoutedAtOnce bounds the messages that one lookup matches with filters.
const maxRoutedAtOnce = 256

// preparedPublish is a publish that has been checked and placed, but not yet encoded.
type preparedPublish struct {
	namespace namespace
	messages  []api.Message
	bytes     int
	// wanted reports whether anything durable may want one of the messages.
	wanted bool
	visits int // see [machine.Namespace.Visits]
	// destinations has one for each message, or is nil if all go to the hidden log.
	destinations []destination
	// users is that of a [Settlement] or a [Merger].
	users []string
	// deadIn has that of each [outgoing] copy.
	deadIn []string
	// whole keeps each partition's messages in one block.
	whole bool
	// admitted says that the messages are those of a [Batch].
	admitted bool
	// arrived says that they come from another slice, which has chosen this one and their partitions.
	arrived bool
	// strayed is that of the [outgoing] copies.
	strayed bool
	// onward reports whether any is for another slice.
	onward bool
}

func (n namespace) prepare(ctx context.Context, messages []api.Message) (preparedPublish, error) {
	d := preparedPublish{namespace: n, messages: messages}
	err := d.prepare(ctx)
	return d, err
}

// prepare checks and places the messages.
func (d *preparedPublish) prepare(ctx context.Context) (err error) {
	n, messages := d.namespace, d.messages
	d.bytes, err = n.b.checkMessages(messages)
	if err := cmp.Or(n.mayWrite(), err); err != nil {
		return err
	}
	var validate schemas.Validator
	err = n.lookup(n.b.shard.Provisional(ctx), func(s machine.Namespace) error {
		validate = s.Schemas().Validator()
		if err := d.place(s); err != nil {
			return err
		}
		d.visits = s.Visits(len(messages)) + s.WhereVisits(messages)
		d.wanted = d.destinations != nil || d.isWanted(s) || (n.b.shard.IsReplica() && isAnswered(messages))
		return nil
	})
	for i := maxRoutedAtOnce; err == nil && !d.wanted && i < len(messages); i += maxRoutedAtOnce {
		err = n.lookup(n.b.shard.Provisional(ctx), func(s machine.Namespace) error {
			d.wanted = s.Attracts(messages[i:min(len(messages), i+maxRoutedAtOnce)])
			return nil
		})
	}
	for i := 0; err == nil && validate != nil && i < len(messages); i++ {
		if m := &messages[i]; m.Topic != "" && !isTombstone(m) {
			if i > 0 && ctx.Err() != nil { // each has its own bound, so a batch ends with its caller
				return ctx.Err()
			}
			err = validate(m.Topic, m.Value)
			if err != nil {
				err = cmp.Or(n.b.shard.Leads(ctx), machine.InBatch(err, i, len(messages)))
			}
		}
	}
	return err
}

// isTombstone reports whether a message only marks a deletion, and so has no value to
// validate: it has a null one, or it clears its topic's retained message.
func isTombstone(m *api.Message) bool { return m.Value == nil || (m.Retain && len(m.Value) == 0) }

// place chooses a partition for each message of a created topic.
func (d *preparedPublish) place(s machine.Namespace) error {
	own := d.namespace.b.Slice()
	if own.IsWide() {
		if err := d.namespace.b.shard.CheckAligned(); err != nil {
			return err
		}
	}
	var to placer
	var checked string // the last topic that names an exchange
	last := "/"        // the first level that it is for, which at first is none
	for i := range d.messages {
		m := &d.messages[i]
		if m.Retain && own.IsWide() {
			return machine.InBatch(ErrRetainedWhenWide, i, len(d.messages))
		}
		if m.Queue != "" {
			if d.users == nil || d.strayed { // any other copy stays where its original is
				d.passOn(i, own)
			}
			continue
		}
		if m.Topic != checked && route.IsExchangeTopic(m.Topic) && d.deadIn == nil {
			if err := checkExchangeTopic(s, m); err != nil {
				return machine.InBatch(err, i, len(d.messages))
			}
			checked = m.Topic
		}
		if first, _, _ := strings.Cut(m.Topic, "/"); first != last {
			to, last = placerOf(s, first), first
		}
		created := to.first.config != nil
		if d.arrived && (!created || *m.Partition >= to.first.config.Partitions) {
			m.Partition = nil
		}
		if !created && m.Partition != nil {
			return machine.InBatch(api.ErrInvalid.Withf("partition chooses a place in a created topic, and %.256q is not in one: create it, or leave out partition", m.Topic), i, len(d.messages))
		}
		if !created {
			d.passOn(i, own)
			continue
		}
		if d.destinations == nil {
			d.destinations = make([]destination, len(d.messages))
		}
		var err error
		d.destinations[i], err = to.place(d.namespace.b.shard, own, m)
		if err == nil && !d.admitted {
			err = to.admit(m, d.namespace.b.Now)
		}
		if err != nil {
			return machine.InBatch(err, i, len(d.messages))
		}
		if source := &d.destinations[i].source; !own.HasPartition(int(source.Partition)) {
			source.Log, d.onward = machine.OnwardLog, true
		}
	}
	return nil
}

// ErrRetainedWhenWide refuses a message that is to be retained.
var ErrRetainedWhenWide = slice.Refuse("retained messages", "a topic's last message could be in any shard", "use a compacted topic, or "+slice.OneShard)

// passOn has a message that no created topic stores go to another slice, if it belongs there.
func (d *preparedPublish) passOn(place int, own slice.Slice) {
	if !own.IsWide() || d.arrived {
		return
	}
	if index := slice.OfMessage(&d.messages[place], 0, own.Width); index != slice.Any && index != own.Index {
		if d.destinations == nil {
			d.destinations = make([]destination, len(d.messages))
		}
		d.destinations[place].source, d.onward = record.Source{Log: machine.OnwardLog, Partition: uint32(index)}, true
	}
}

// checkOnward refuses, before their cause has changed anything, the messages that another slice is sure to refuse.
func (d *preparedPublish) checkOnward(ctx context.Context, op *machine.PublishOp) error {
	if !d.onward {
		return nil
	}
	n := d.namespace
	err := n.lookup(n.b.shard.Provisional(ctx), func(s machine.Namespace) error { return s.CheckOnward(op) })
	if err != nil {
		return cmp.Or(n.b.shard.Leads(ctx), err)
	}
	return nil
}

// isWanted reports whether a queue may want a message, or apply has to judge one.
func (d *preparedPublish) isWanted(s machine.Namespace) bool {
	for i := range d.messages {
		if m := &d.messages[i]; m.Queue != "" || m.DedupID != "" || m.RequireStored || m.Retain || route.IsExchangeTopic(m.Topic) || s.BindsTopic(m) {
			return true
		}
	}
	return s.Attracts(d.messages[:min(len(d.messages), maxRoutedAtOnce)])
}

// isAnswered reports whether a publisher hears what became of its messages, as all
// do but MQTT's at QoS 0. In a cluster, only apply can tell it that no queue wanted
// them: a deposed leader would not know of a new one.
func isAnswered(messages []api.Message) bool {
	return slices.ContainsFunc(messages, func(m api.Message) bool { return envelope.QoS(m.Envelope) > 0 })
}

// encode makes the operation, unless its fan-out would pass a limit or its caller gets no memory for it.
func (d *preparedPublish) encode(ctx context.Context, p RequestID) (*machine.PublishOp, error) {
	const perMessage = 96 // for its place and its result
	if err := budget.From(ctx).Need(ctx, d.bytes+perMessage*len(d.messages)); err != nil {
		return nil, err
	}
	b := d.namespace.b
	op := &machine.PublishOp{
		Namespace: machine.NamespaceRef{Name: strings.Clone(d.namespace.name), Limit: b.options.Limits.Namespaces},
		Count:     len(d.messages),
		Request:   p,
		Ahead:     b.shard.Ahead(),
	}
	for place := range d.messages {
		if m := &d.messages[place]; m.RequireStored && (!m.Retain || len(m.Value) == 0) {
			op.Required = append(op.Required, place)
		}
		op.Retains = op.Retains || d.messages[place].Retain
		op.HasReplyFields = op.HasReplyFields || d.messages[place].ReplyTo != "" || d.messages[place].CorrelationID != "" || isReply(&d.messages[place])
		if d.messages[place].DedupID != "" {
			op.DedupWindow = b.options.DedupWindow
		}
	}
	var err error
	op.Parts, err = d.parts()
	if err == nil && machine.NeedsTrial(op.Count, d.visits) {
		err = b.shard.TryFanout(ctx, op)
	}
	return op, err
}

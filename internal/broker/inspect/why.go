package inspect

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// maxKeySearch is how far back in a partition a message is looked for by its key.
const maxKeySearch = 1 << 22

// subject is the message that a why is about. In a dry run it has no block.
type subject struct {
	record.Record
	ref     queue.Ref
	block   *record.Block
	index   int
	routing machine.Routing
	// undelivered says that it is kept in [api.UndeliveredQueue]. Queue is then the one that it was addressed to, if any.
	undelivered bool
}

// Why tells what each queue has made of a message, or would make of it.
func (in *Inspector) Why(ctx context.Context, namespace string, query api.WhyQuery) (x api.Explanation, err error) {
	s, err := in.findSubject(ctx, namespace, query)
	if err != nil {
		return x, err
	}
	if s.block != nil {
		x.Message = new(api.Record)
		s.block.Export(s.index, s.ref.Source, x.Message)
	}
	var queues []machine.Queue
	err = in.lookup(ctx, namespace, func(c machine.Catalog, n machine.Namespace) error {
		if t, stored := n.Storing(s.Topic); stored && s.Queue == "" {
			x.Log = t.Name()
		}
		if s.Queue == api.UndeliveredQueue && c.Slice().IsWide() {
			s.undelivered, s.Queue = true, s.Headers.Get(api.HeaderUndeliveredTo)
		}
		s.routing = n.Route(&s.Record)
		if query.Queue != "" {
			only, err := n.Queue(query.Queue)
			queues = []machine.Queue{only}
			return err
		}
		queues, err = n.Queues(api.Page{})
		return err
	})
	if s.Queue == "" && !s.undelivered && !route.IsExchangeTopic(s.Topic) {
		x.Subscribers = in.hub.Count(namespace, new(machine.Selectable(&s.Record)))
	}
	for i := 0; i < len(queues) && err == nil; i++ {
		var v api.Verdict
		v, err = in.judge(ctx, queues[i], s)
		x.Queues = append(x.Queues, v)
		x.Refused = x.Refused || v.Full == api.OverflowReject
	}
	if x.Refused {
		noteRefusal(x.Queues)
	}
	slices.SortStableFunc(x.Queues, func(a, b api.Verdict) int { return interest(b) - interest(a) })
	x.Queues = x.Queues[:min(len(x.Queues), api.MaxPull)]
	return x, err
}

func interest(v api.Verdict) int {
	switch {
	case v.Held != nil, v.Full != "":
		return 2
	case v.Matches:
		return 1
	}
	return 0
}

func (in *Inspector) findSubject(ctx context.Context, namespace string, q api.WhyQuery) (*subject, error) {
	switch {
	case q.ID.IsZero() && q.Topic == "":
		return nil, api.ErrInvalid.Withf("why needs to know which message: give an id, or a topic with or without a key")
	case !q.ID.IsZero() && (q.Topic != "" || q.Key != nil):
		return nil, api.ErrInvalid.Withf("id names a message, and so do topic and key: give one or the other")
	case !q.ID.IsZero():
		return in.subjectByID(ctx, namespace, q.ID)
	}
	if err := route.CheckTopic(q.Topic, in.limits); err != nil {
		return nil, err
	}
	if q.Key == nil {
		return &subject{Record: record.Record{Topic: q.Topic, Headers: q.Headers, From: q.From}}, nil
	}
	return in.subjectByKey(ctx, namespace, q.Topic, q.Key)
}

func (in *Inspector) subjectByID(ctx context.Context, namespace string, id api.ID) (*subject, error) {
	incarnation, source, offset := record.SplitID(id)
	s := &subject{ref: queue.Ref{Source: source, Offset: offset}}
	err := in.lookup(ctx, namespace, func(c machine.Catalog, n machine.Namespace) error {
		if t, exists := c.Log(source.Log); !exists || !t.In(n) {
			return log.ErrGone
		}
		return nil
	})
	if err == nil {
		s.block, s.index, err = in.shard.Reader().Find(s.ref)
	}
	if err == nil {
		s.block.Record(s.index, &s.Record)
	}
	if errors.Is(err, log.ErrGone) || (err == nil && (s.block.Incarnation != incarnation || isReply(&s.Record))) {
		return nil, api.ErrNotFound.Withf("message %s is gone, or was never in namespace %q: no queue holds it, and no log keeps it", id, namespace)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// isReply tells a message that is stored only because it shares a block with others, and is not to be shown.
func isReply(r *record.Record) bool { return r.Queue == "" && route.IsReplyAddress(r.Topic) }

// subjectByKey finds the newest message with a topic and a key. It looks first
// where such a message would be stored now, and then wherever it may have been.
func (in *Inspector) subjectByKey(ctx context.Context, namespace string, name string, key []byte) (*subject, error) {
	var sources []record.Source
	err := in.lookup(ctx, namespace, func(_ machine.Catalog, n machine.Namespace) error {
		if t, stored := n.Storing(name); stored {
			likely := int(route.PartitionOf(key, uint32(t.Config().Partitions)))
			for p := range t.Config().Partitions {
				sources = append(sources, t.Source((likely+p)%t.Config().Partitions))
			}
		}
		if n.ID() != 0 {
			sources = append(sources, record.Source{Log: n.ID()})
		}
		return nil
	})
	for i := 0; i < len(sources) && err == nil; i++ {
		p := in.shard.Partition(sources[i])
		if p == nil {
			continue
		}
		// Blocks read forwards only, so go back in stretches that double.
		end := p.End()
		for to, size := end, record.Offset(1024); to > max(0, end-maxKeySearch) && err == nil; to, size = to-size, 2*size {
			var s *subject
			s, err = lastWithKey(ctx, p, max(0, to-size), to, name, key)
			if s != nil {
				return s, nil
			}
		}
	}
	if err != nil {
		return nil, err
	}
	return nil, api.ErrNotFound.Withf("no stored message has topic %.256q and key %.256q, among the last %d of each partition: check both, or leave out the key to see where such a message would go",
		name, key, maxKeySearch)
}

func lastWithKey(ctx context.Context, p *log.Partition, from, to record.Offset, topic string, key []byte) (last *subject, err error) {
	var r record.Record
	for from < to && ctx.Err() == nil {
		block, err := p.Read(from)
		if after, damaged := shard.SkipDamage(err); damaged {
			from = after
			continue
		}
		if errors.Is(err, log.ErrGone) || (err == nil && block == nil) {
			break
		} else if err != nil {
			return nil, err
		}
		for i := block.Find(from); i < block.Len() && block.Offset(i) < to; i++ {
			block.Record(i, &r)
			if r.Topic == topic && r.Key != nil && bytes.Equal(r.Key, key) && !isReply(&r) {
				last = &subject{Record: r, ref: queue.Ref{Source: p.Source(), Offset: r.Offset}, block: block, index: i}
			}
		}
		from = block.End()
	}
	return last, ctx.Err()
}

// judge finds what one queue has made of a message, and would make of it now.
func (in *Inspector) judge(ctx context.Context, handle machine.Queue, s *subject) (v api.Verdict, err error) {
	search := search{ref: s.ref, key: queue.HashKey(s.Key)}
	var waits []string
	for done := false; !done && err == nil; {
		err = in.shard.Read(ctx, func(view shard.View) error {
			q := view.Of(handle)
			v.Queue, waits = q.Name(), waitsOf(view, q)
			search.learnTenant(q, s)
			v.Matches, v.Reason = explain(q, s)
			if v.Matches && s.block == nil {
				v.Full = overflowOf(q)
			}
			done = s.block == nil || !q.Holds(s.ref.Source.Log) || search.step(q)
			return nil
		})
	}
	if search.entry != nil {
		v.Held, v.Ahead = new(standing(search.entry, s.block, s.index)), search.ahead
	}
	if holder := search.holder; holder != nil && v.Held != nil && v.Held.Blocked {
		ref := holder.Ref(0)
		if block, _, err := in.shard.Reader().Find(ref); err == nil {
			v.Behind = record.NewID(block.Incarnation, ref.Source, ref.Offset)
		}
	}
	v.Summary = summarize(&v, s.block == nil, search.tenantName, waits)
	switch {
	case v.Held != nil && search.entry.DeadReason() != "":
		v.Summary = fmt.Sprintf("%s, and about to be sent on as a dead letter", search.entry.DeadReason())
	case s.undelivered:
		v.Summary = summarizeUndelivered(&v)
	case v.Held != nil && s.DeadIn != "":
		v.Summary += fmt.Sprintf("; it is a dead letter of queue %q (%s)", s.Headers.Get(api.HeaderDeadQueue), s.Headers.Get(api.HeaderDeadReason))
	}
	return v, err
}

func explain(q machine.QueueView, s *subject) (matches bool, reason string) {
	if s.undelivered && q.Name() == api.UndeliveredQueue {
		return true, "its shard refused it"
	}
	switch s.Queue {
	case "":
		return explainRouting(q, s)
	case q.Name():
		if s.DeadIn != "" {
			return true, fmt.Sprintf("it is a dead letter of queue %q", s.Headers.Get(api.HeaderDeadQueue))
		}
		return true, "it was sent to this queue by name"
	}
	return false, "it was sent to another queue by name"
}

// explainRouting speaks of a queue's bindings, of its filters, or of both.
func explainRouting(q machine.QueueView, s *subject) (matches bool, reason string) {
	bound, byBindings := s.routing.Explain(q.Queue)
	if bound || route.IsExchangeTopic(s.Topic) {
		return bound, cmp.Or(byBindings, "it is bound to no exchange")
	}
	matches, reason = q.Selector().Explain(new(machine.Selectable(&s.Record)))
	if !matches && byBindings != "" {
		reason += ", and " + byBindings
	}
	return matches, reason
}

// search looks for a message in a queue, which keeps no index by id.
type search struct {
	ref queue.Ref
	key queue.KeyHash
	// cursor walks the queue, and then line the messages of the key.
	cursor, line queue.Cursor
	// tenant is zero unless the queue is fair. Then only that tenant's messages are ahead.
	tenant     queue.TenantHash
	tenantName *string

	// entry has the message, and holder its key, once they are found.
	entry, holder *queue.Entry
	ahead         int64
}

func (s *search) learnTenant(q machine.QueueView, of *subject) {
	if fairBy := q.Settings().FairBy; fairBy != "" {
		s.tenantName = new(machine.TenancyOf(fairBy).Of(of.Topic, of.Key, of.Headers))
		s.tenant = queue.HashTenant(*s.tenantName)
	}
}

// step looks at the next runs, and reports whether the search is over.
func (s *search) step(q machine.QueueView) bool {
	if s.entry != nil && s.holder != nil {
		s.ahead += q.AheadInLine(s.entry, s.holder, &s.line)
		return s.line.Done()
	}
	for work := 0; work < 4*browseStep; {
		e, ok := q.Next(&s.cursor, queue.AllStates, math.MaxInt32)
		if !ok {
			return true
		}
		work += e.Weight()
		if e.HasKey(s.key) {
			s.holder = new(e)
		}
		if index, found := e.Index(s.ref); found && s.entry == nil {
			s.entry, s.ahead = new(e), s.ahead+int64(index)
			if !e.Ready() {
				s.ahead = 0
			}
		} else if s.entry == nil && e.Ready() && (s.tenant == 0 || e.Tenant.Plain() == s.tenant) {
			s.ahead += int64(e.Count)
		}
		switch {
		case s.entry != nil && !s.entry.Blocked():
			return true
		case s.entry != nil && s.holder != nil:
			return false
		}
	}
	return false
}

// Message returns a stored one of the namespace.
func (in *Inspector) Message(ctx context.Context, namespace string, id api.ID) (*record.Record, error) {
	s, err := in.subjectByID(ctx, namespace, id)
	if err != nil {
		return nil, err
	}
	return &s.Record, nil
}

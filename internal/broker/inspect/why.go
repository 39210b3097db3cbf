package inspect

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/record"
)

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

package broker

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// The first slice of a wide namespace has the groups, and asks the other slices about their partitions,
// which are foreign to it. One that fails or is late is absent until it answers again. Calls that
// can do without it do not wait for it meanwhile.

const (
	// measureTime is how long such a call waits for a slice that is not known to be absent.
	measureTime = time.Second
	// foreignCallTime bounds any question to a slice.
	foreignCallTime = 30 * time.Second
)

// foreignLogs is what the first slice has heard from the others.
type foreignLogs struct {
	mu    sync.Mutex
	spans map[record.Source]heardSpan
	// pruneAt is the number of spans at which those of deleted topics are dropped.
	pruneAt  int
	absences map[int]absence            // by the slice
	watches  map[string]context.Context // by what they wait for
}

// heardSpan is how far a partition has come, and which offsets before its start had no message.
type heardSpan struct {
	machine.Span
	emptied machine.Emptied
}

func (f *foreignLogs) open() {
	f.spans, f.absences, f.watches = map[record.Source]heardSpan{}, map[int]absence{}, map[string]context.Context{}
}

// absence is a time in which a slice does not answer.
type absence struct {
	failure error
	lasting context.Context
	end     context.CancelFunc
}

// foreignPartition is a question about one, and after [namespace.measure] the answer.
type foreignPartition struct {
	askedPartition
	measuredPartition
	source record.Source
	// failure is why there is no answer.
	failure error
}

type (
	askedPartition struct {
		Topic string
		Index int
		// From is where a lag is counted from, or the end that a watch knows of.
		From record.Offset `json:",omitzero"`
		// HeardStart is the start that a measurement has last given.
		HeardStart record.Offset `json:",omitzero"`
	}
	measuredPartition struct {
		Start, End record.Offset
		AtSince    record.Offset `json:",omitzero"`
		Lag        int64         `json:",omitzero"`
		// Emptied is an encoded [machine.Emptied], if that has grown since HeardStart.
		Emptied []byte `json:",omitzero"`
	}
	// measurement says what is wanted beside the partitions' ranges.
	measurement struct {
		Lag   bool      `json:",omitzero"`
		Since time.Time `json:",omitzero"`
		// patient is for a call that cannot do without any answer.
		patient bool
	}
	measureRequest struct {
		measurement
		Partitions []askedPartition
	}
)

func foreignPartitionOf(t machine.Topic, index int) foreignPartition {
	return foreignPartition{askedPartition: askedPartition{Topic: t.Name(), Index: index}, source: t.Source(index)}
}

// appendForeign adds all foreign partitions of a topic. It needs the catalog.
func (b *Broker) appendForeign(all []foreignPartition, t machine.Topic) []foreignPartition {
	for index := 0; b.Slice().IsWide() && index < t.Config().Partitions; index++ {
		if !b.Slice().HasPartition(index) {
			all = append(all, foreignPartitionOf(t, index))
		}
	}
	return all
}

func (p *foreignPartition) span() machine.Span {
	return machine.Span{Source: p.source, Next: p.Start, End: p.End}
}

// measure asks all slices at once, and gives each partition its answer or its failure.
func (n namespace) measure(ctx context.Context, partitions []foreignPartition, wanted measurement) {
	if len(partitions) == 0 {
		return
	}
	unanswered := map[int][]*foreignPartition{} // by the slice
	for i := range partitions {
		index := partitions[i].Index % n.b.Slice().Width
		unanswered[index] = append(unanswered[index], &partitions[i])
	}
	type answer struct {
		slice    int
		measured []measuredPartition
		failure  error
	}
	answers := make(chan answer, len(unanswered))
	for index, asked := range unanswered {
		// One in this process refuses at once, so it is always asked.
		if away := n.b.foreign.absenceOf(index); away.failure != nil && !wanted.patient && n.b.shard.IsReplica() {
			answers <- answer{slice: index, failure: away.failure}
			continue
		}
		request := measureRequest{measurement: wanted}
		for _, p := range asked {
			p.HeardStart = n.b.foreign.heard(p.source).Next
			request.Partitions = append(request.Partitions, p.askedPartition)
		}
		go func() {
			measured, err := askSlice(n, index, callMeasure, request)
			answers <- answer{index, measured, n.noteAbsence(index, err)}
		}()
	}
	var late <-chan time.Time
	if !wanted.patient {
		late = time.After(measureTime)
	}
	settle := func(a answer) {
		for i, p := range unanswered[a.slice] {
			p.failure = a.failure
			if a.failure == nil {
				p.measuredPartition = a.measured[i]
				p.failure = n.b.hearMeasured(p)
			}
		}
		delete(unanswered, a.slice)
	}
	for len(unanswered) > 0 {
		select {
		case a := <-answers:
			settle(a)
		case <-late:
			for index := range unanswered {
				settle(answer{slice: index, failure: n.noteAbsence(index, api.ErrUnavailable.Withf("it does not answer: try again"))})
			}
		case <-ctx.Done():
			for index := range unanswered {
				settle(answer{slice: index, failure: ctx.Err()})
			}
		}
	}
}

// firstFailure is for a call that needs all answers.
func firstFailure(partitions []foreignPartition) error {
	for i := range partitions {
		if partitions[i].failure != nil {
			return partitions[i].failure
		}
	}
	return nil
}

// askSlice first lets the slice get the definitions that this one has. So an answer is never about
// an earlier topic of the same name.
func askSlice[In, Out any](n namespace, index int, call remoteCall[In, Out], in In) (out Out, _ error) {
	b := n.b
	ctx, cancel := context.WithTimeout(b.shard.Context(), foreignCallTime)
	defer cancel()
	var owed uint64
	err := b.shard.Read(b.shard.Provisional(ctx), func(v shard.View) error {
		owed = v.OwedDefinition(index)
		return nil
	})
	if err == nil && !b.shard.IsFollowing() { // a follower sends no letters, and asks only for its history
		_, err = b.senders[index].await(ctx, owed, measureTime)
	}
	if err != nil {
		return out, err
	}
	id, _ := b.Locate(slice.Slice{Index: index, Width: b.Slice().Width}.Name(n.name))
	return call.in(ctx, Callee{Shard: id}, b.Guard(b.auth.Owner(), n.name), in)
}

// callMeasure takes a partition that has been deleted meanwhile for an empty one.
var callMeasure = declareCall("measure partitions", func(ctx context.Context, g Guard, in measureRequest) ([]measuredPartition, error) {
	logs, _, err := g.n.openLogs(ctx, in.Partitions)
	measured := make([]measuredPartition, len(logs))
	for i := 0; i < len(logs) && err == nil; i++ {
		p, m := logs[i], &measured[i]
		if p == nil {
			continue
		}
		*m, err = measureLog(p, in.Since)
		if heard := in.Partitions[i].HeardStart; err == nil && m.Start > heard {
			m.Emptied, err = g.n.b.emptiedSince(ctx, p.Source(), heard)
		}
		if from := in.Partitions[i].From; in.Lag && from <= m.End {
			m.Lag = g.n.b.shard.CountMessagesFrom(p, from)
		} else if in.Lag { // such a commit counts as none
			m.Lag = g.n.b.shard.CountMessages(p)
		}
	}
	return measured, err
})

// emptiedSince encodes all that is known of a partition's emptied offsets, if any of them is from a start on.
func (b *Broker) emptiedSince(ctx context.Context, source record.Source, start record.Offset) (encoded []byte, _ error) {
	err := b.shard.Read(ctx, func(v shard.View) error {
		if e := v.Emptied(source); e.End() > start {
			encoded = codec.Encode(nil, e.Code)
		}
		return nil
	})
	return encoded, err
}

func measureLog(p *log.Partition, since time.Time) (m measuredPartition, err error) {
	if !since.IsZero() {
		m.AtSince, _, err = p.SeekTimestamp(record.TimeOf(since))
	}
	m.Start, m.End = p.Start(), p.End()
	return m, err
}

// openLogs returns nil for each partition that does not exist, and the topics of the others.
func (n namespace) openLogs(ctx context.Context, asked []askedPartition) ([]*log.Partition, map[machine.Topic]bool, error) {
	logs, topics := make([]*log.Partition, len(asked)), map[machine.Topic]bool{}
	return logs, topics, n.lookup(ctx, func(s machine.Namespace) error {
		for i, p := range asked {
			if t, missing := s.Partitioned(p.Topic, p.Index); missing == nil {
				logs[i], topics[t] = n.b.shard.Partition(t.Source(p.Index)), true
			}
		}
		return nil
	})
}

func (b *Broker) hearMeasured(p *foreignPartition) error {
	var emptied machine.Emptied
	if err := codec.Decode(p.Emptied, emptied.Code); err != nil {
		return err
	}
	b.hear(p.span(), emptied)
	return nil
}

// hear notes that a foreign partition has come at least so far.
func (b *Broker) hear(s machine.Span, emptied machine.Emptied) {
	f := &b.foreign
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.spans) >= f.pruneAt {
		maps.DeleteFunc(f.spans, func(source record.Source, _ heardSpan) bool { return b.shard.Partition(source) == nil })
		f.pruneAt = 2*len(f.spans) + 1024
	}
	old := f.spans[s.Source]
	if emptied.End() < old.emptied.End() {
		emptied = old.emptied
	}
	f.spans[s.Source] = heardSpan{s.Furthest(old.Span), emptied}
}

// heard returns how far that is.
func (f *foreignLogs) heard(source record.Source) machine.Span {
	f.mu.Lock()
	defer f.mu.Unlock()
	return machine.Span{Source: source}.Furthest(f.spans[source].Span)
}

// emptied tells of the offsets before the start that has been heard of.
func (f *foreignLogs) emptied(source record.Source) machine.Emptied {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.spans[source].emptied
}

// absenceOf has no failure unless a slice is absent.
func (f *foreignLogs) absenceOf(index int) absence {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.absences[index]
}

// noteAbsence takes the outcome of a call to a slice, and returns it with the slice's name.
func (n namespace) noteAbsence(index int, err error) error {
	f := &n.b.foreign
	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil {
		if away := f.absences[index]; away.failure != nil {
			delete(f.absences, index)
			away.end()
		}
		return nil
	}
	kind := api.ErrUnavailable
	if shard.IsUnreadable(err) {
		kind = api.ErrDamaged
	}
	err = kind.Withf("slice %d of the %d of namespace %q: %v", index, n.b.Slice().Width, n.name, err)
	if f.absences[index].failure == nil {
		lasting, end := context.WithCancel(n.b.shard.Context())
		f.absences[index] = absence{err, lasting, end}
		go n.awaitReturn(lasting, index)
	}
	return err
}

func (n namespace) awaitReturn(lasting context.Context, index int) {
	for pause := backoff.ForConnecting(); pause.Wait(lasting); {
		_, err := askSlice(n, index, callMeasure, measureRequest{})
		_ = n.noteAbsence(index, err) // an answer ends the loop
	}
}

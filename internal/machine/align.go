package machine

import (
	"errors"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/storage/codec"
)

// A slice is in doubt about its definitions after a restore, a repair or a detach, and when a definition
// does not follow on from its last, or does not fit. It then takes no messages and no letters, since a
// queue that it lacks would miss them.
//
// Any slice but the first offers its definitions to the first, which adopts what has messages ([AdoptOp]).
// It then takes the first's ([AlignOp]). The first slice asks all others, and adopts the newest.

const (
	doubtLostHistory = "it has been restored, repaired or detached"
	doubtGap         = "it has missed a change of them"
	doubtAdopted     = "the first slice has adopted some of another's"
)

// Doubt returns why the slice's definitions may not be those of the others, or "". It needs no lock.
func (c Catalog) Doubt() string {
	if why := c.m.doubt.Load(); why != nil {
		return *why
	}
	return ""
}

func (m *Machine) isInDoubt() bool { return m.doubt.Load() != nil }

// setDoubt ends it for "".
func (m *Machine) setDoubt(why string) {
	m.noteDoubt(why)
	m.state.Save(sliceKey, m.codeSlice)
}

func (m *Machine) noteDoubt(why string) {
	if why == "" {
		m.doubt.Store(nil)
	} else {
		m.doubt.Store(&why)
	}
}

// CheckAligned refuses whatever depends on the definitions, while they are in doubt. It needs no lock.
func (c Catalog) CheckAligned() error {
	if why := c.Doubt(); why != "" {
		return api.ErrUnavailable.Withf("a shard of the namespace takes no messages until it has compared its definitions with the others, since %s: try again, and see that every shard has a leader", why)
	}
	return nil
}

// LastDefinition returns the number of the last that the slice has made or accepted.
func (v View) LastDefinition() uint64 { return v.m.lastDefinition }

// Leads reports whether the first slice's outbox brings another from one of its definitions to the last.
func (v View) Leads(to int, from uint64) bool {
	for letter := range v.m.definitionsAfter(to, from) {
		return letter.Follows == from
	}
	return from == v.m.lastDefinition
}

func (m *Machine) definitionsAfter(to int, after uint64) func(yield func(*Letter) bool) {
	return func(yield func(*Letter) bool) {
		for key, value := range m.state.Scan(outboxKey(to).Uint64(after+1), outboxKey(to)) {
			var l Letter
			if !m.state.Decode(key, value, l.code) || (len(l.Definition) > 0 && !yield(&l)) {
				return
			}
		}
	}
}

// Withdrawn names what has been taken back by the definitions that are still on their way to a slice.
type Withdrawn struct{ Queues, Topics, Pauses []string }

// Withdrawn is for a slice that has those up to a number.
func (v View) Withdrawn(to int, after uint64) (w Withdrawn) {
	for letter := range v.m.definitionsAfter(to, after) {
		definition, _ := DecodeDefinition(slices.Clone(letter.Definition)) // one that makes no sense withdraws nothing
		switch op := definition.(type) {
		case *DeleteQueueOp:
			w.Queues = append(w.Queues, op.Name)
		case *DeleteTopicOp:
			w.Topics = append(w.Topics, op.Name)
		case *PauseQueueOp:
			w.Pauses = append(w.Pauses, op.Name)
		}
	}
	return w
}

// AdoptOp gives the first slice what another has and it lacks: everything if that is ahead of it, and else
// the queues and topics that have messages there. A queue that is paused in either is paused.
// If that changes anything, all others are told to align.
type AdoptOp struct {
	From  int
	Offer Definitions
	// Newest says that no other slice is further. Only that ends the first one's own doubt.
	Newest bool
}

func (op *AdoptOp) code(c *codec.Coder) {
	codec.Int(c, &op.From)
	codec.Nested(c, op.Offer.Code)
	codec.Bool(c, &op.Newest)
}

func (op *AdoptOp) apply(m *Machine) error {
	if !m.slice.IsWide() || !m.slice.IsFirst() {
		return ErrStale
	}
	if m.isInDoubt() && !op.Newest {
		return m.Catalog().CheckAligned()
	}
	s, err := m.ensureNamespace(op.Offer.ref())
	if err != nil {
		return err
	}
	before := m.View().Definitions(s.name)
	isAhead := op.Offer.Last > m.lastDefinition || (before.Doubted && op.Offer.Last == m.lastDefinition)
	withdrawn := m.View().Withdrawn(op.From, op.Offer.Last)
	// What does not fit here is found by the slice that has it, when that aligns.
	switch {
	case !isAhead:
		_ = m.addMissing(s, op.Offer.holding(withdrawn))
	case op.Offer.Last > m.lastDefinition || !op.Offer.Doubted:
		_ = m.conform(s, &op.Offer, true)
	default:
		_ = m.addMissing(s, &op.Offer)
		if len(op.Offer.schemas) > len(before.schemas) {
			m.schemasOf(s).Replace(op.Offer.schemas)
		}
	}
	for _, offered := range op.Offer.queues {
		if q, exists := s.queues.Get(offered.name); exists && offered.paused && !slices.Contains(withdrawn.Pauses, q.name) && !slices.Contains(withdrawn.Queues, q.name) {
			q.SetPaused(true)
			m.touch(q)
		}
	}
	after := m.View().Definitions(s.name)
	if isAhead || before.Doubted || !slices.Equal(codec.Encode(nil, before.Code), codec.Encode(nil, after.Code)) {
		m.lastLetter = max(m.lastLetter, op.Offer.Last)
		m.noteDoubt("")
		m.postDefinition(new(AlignOp))
	}
	return nil
}

// holding returns the queues and topics that have messages, and are not known to be deleted.
func (d *Definitions) holding(withdrawn Withdrawn) *Definitions {
	return &Definitions{
		Namespace: d.Namespace,
		queues:    slices.DeleteFunc(slices.Clone(d.queues), func(q queueDefinition) bool { return !q.holds || slices.Contains(withdrawn.Queues, q.name) }),
		topics:    slices.DeleteFunc(slices.Clone(d.topics), func(t topicDefinition) bool { return !t.holds || slices.Contains(withdrawn.Topics, t.name) }),
	}
}

// AlignOp makes a slice's definitions the first one's, which has just been offered them. If one does not fit, the doubt stays.
// In a letter it is empty, and only puts the slice in doubt.
type AlignOp struct {
	To        Definitions
	Withdrawn Withdrawn
}

func (op *AlignOp) code(c *codec.Coder) {
	codec.Nested(c, op.To.Code)
	codec.Slice(c, &op.Withdrawn.Queues, codec.String)
	codec.Slice(c, &op.Withdrawn.Topics, codec.String)
}

func (op *AlignOp) apply(m *Machine) error {
	if m.slice.IsFirst() || op.To.Last < m.lastDefinition {
		return ErrStale
	}
	s, err := m.ensureNamespace(op.To.ref())
	if err != nil {
		return err
	}
	// Either may be gone already.
	for _, name := range op.Withdrawn.Queues {
		_ = (&DeleteQueueOp{Namespace: s.name, Name: name}).apply(m)
	}
	for _, name := range op.Withdrawn.Topics {
		_ = (&DeleteTopicOp{Namespace: s.name, Name: name, Force: true, Spare: true}).apply(m)
	}
	misfit := m.conform(s, &op.To, false)
	for _, want := range op.To.queues {
		if q, exists := s.queues.Get(want.name); exists && q.Paused() != want.paused {
			q.SetPaused(want.paused)
			m.touch(q)
		}
	}
	m.result.Unheeded = misfit
	if misfit != nil {
		m.setDoubt(doubtMisfit(misfit))
		return nil
	}
	m.lastDefinition = op.To.Last
	m.setDoubt("")
	return nil
}

func doubtMisfit(misfit error) string {
	return "one of the first slice's does not fit (" + queue.ClipNote(misfit.Error()) + ")"
}

// define carries out the definition of a letter, unless the slice has aligned past it.
func (op *AcceptOp) define(m *Machine) error {
	_, aligns := op.Definition.(*AlignOp)
	switch {
	case op.Seq <= m.lastDefinition:
		return nil
	case aligns:
		m.setDoubt(doubtAdopted)
	case op.Follows != m.lastDefinition:
		m.setDoubt(doubtGap)
	}
	if err := m.Catalog().CheckAligned(); err != nil {
		return err
	}
	m.result.Unheeded, m.lastDefinition = op.Definition.apply(m), op.Seq
	doubt := ""
	if unheeded := m.result.Unheeded; unheeded != nil && (!isDeletion(op.Definition) || !errors.Is(unheeded, api.ErrNotFound)) {
		doubt = doubtMisfit(unheeded)
	}
	m.setDoubt(doubt)
	return nil
}

func isDeletion(op Op) bool {
	switch op.(type) {
	case *DeleteQueueOp, *DeleteTopicOp, *DeleteExchangeOp:
		return true
	}
	return false
}

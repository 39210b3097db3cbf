package repair

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// lostAndFound is the namespace for the messages that are sound, but of which a
// repair cannot tell where they belong, or whether they were accepted at all.
const lostAndFound = "lost-and-found"

// lostPlace returns where a topic of lost and found goes. Clients reach only
// its own namespace in a shard, so there the name is a prefix.
func (x *checker) lostPlace(name string) (namespace, topic string) {
	if x.namespace == "" {
		return lostAndFound, name
	}
	return x.namespace, lostAndFound + "." + name
}

type rescuer struct {
	*checker
	counts map[string]int // of the messages that each topic has been given
}

func (x *checker) rescue() error {
	r := rescuer{x, map[string]int{}}
	if x.inexact {
		x.machine.Offline().EnsureNamespace(api.DefaultNamespace)
		r.adoptLogs()
		if err := r.rescueUnneeded(); err != nil {
			return err
		}
	}
	if err := r.rescueJournal(); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(r.counts)) {
		x.did("copied %s to topic %q of namespace %q", plural.Count(r.counts[name], "message"), name, cmp.Or(x.namespace, lostAndFound))
	}
	x.machine.Offline().DropUnusedLogs()
	return nil
}

// rescueUnneeded copies the messages that no reader and no queue can reach, since
// the references that are lost may have been to them.
func (r rescuer) rescueUnneeded() error {
	references := func(mark func(record.Source, record.Offset, int)) error { return machine.References(r.state, mark) }
	return r.logs.Unneeded(references, func(source record.Source, b *record.Block) error {
		from, known := r.machine.Offline().NamespaceOf(source.Log)
		if !known {
			from = fmt.Sprint("log-", source.Log)
		}
		return r.keep("unqueued."+from, b)
	})
}

// rescueJournal copies the messages of the entries that cannot be replayed, and
// moves the state past all of them.
func (r rescuer) rescueJournal() error {
	last, unapplied := r.machine.Applied(), 0
	for e, err := range r.entries() {
		if err != nil {
			return err
		}
		if e.Index != last+1 {
			r.did("journal entries %d to %d are lost", last+1, e.Index-1)
		}
		last, unapplied = e.Index, unapplied+1
		if err := r.rescueEntry(e); err != nil {
			return err
		}
	}
	if unapplied > 0 {
		r.did("%s, up to %d, cannot be replayed after what is lost: their settles and settings are undone", plural.Count(unapplied, "sound journal entry"), last)
	}
	if r.journalled.Damage != nil {
		r.did("any journal entries after %d are lost", last)
	}
	r.machine.Offline().SetApplied(last + machine.Leap)
	return nil
}

// adoptLogs gives each log that no topic has a topic.
func (r rescuer) adoptLogs() {
	logs := r.survey.Logs()
	for _, id := range slices.Sorted(maps.Keys(logs)) {
		if _, known := r.machine.Catalog().Log(id); known || logs[id].Dropped {
			continue
		}
		var namespace, name string
		if logs[id].Name != machine.HiddenLogName {
			namespace, name = r.lostPlace(logs[id].Name)
			name = fmt.Sprintf("%.180s-%d", name, id)
			r.did("log %d is now topic %q of namespace %q", id, name, namespace)
		}
		r.machine.Offline().AdoptLog(id, logs[id].Width, namespace, name)
	}
}

func (r rescuer) rescueEntry(e machine.Entry) error {
	for _, op := range e.Ops {
		publish := machine.MessagesOf(op)
		if publish == nil {
			continue
		}
		for _, part := range publish.Parts {
			if err := part.Decode(); err != nil {
				return err
			}
			if err := r.keep("journal."+publish.Namespace.Name, part.Block.Restamp(record.Stamp{Time: e.Time})); err != nil {
				return err
			}
		}
	}
	return nil
}

// keep appends a block's messages, with their own times, to a topic of lost and found.
func (r rescuer) keep(name string, b *record.Block) error {
	namespace, name := r.lostPlace(name)
	name = fmt.Sprintf("%.200s", name)
	var builder record.Builder
	var m record.Record
	for i := range b.Len() {
		b.Record(i, &m)
		m.Place, m.Timestamp = i, cmp.Or(m.Timestamp, b.Time)
		builder.Add(&m)
	}
	if err := r.machine.Offline().Keep(namespace, name, builder.AppendBody(nil, api.CompressionNone)); err != nil {
		return err
	}
	r.counts[name] += b.Len()
	return r.logs.Ripe().Write()
}

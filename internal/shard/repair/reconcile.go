package repair

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/machine/table"
	"github.com/fanlog/fanlog/internal/machine/table/retained"
	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// reconciler holds the state's records against each other. Where one refers to
// another that is missing, it reports that, and changes the state so that it fits.
type reconciler struct {
	*checker
	namespaces map[machine.NamespaceID]string
	named      map[record.LogID]*machine.SavedTopic
	queues     map[queue.ID]*machine.SavedQueue
}

func (x *checker) reconcile() error {
	r := reconciler{x, map[machine.NamespaceID]string{}, map[record.LogID]*machine.SavedTopic{}, map[queue.ID]*machine.SavedQueue{}}
	for key, value := range r.scan(state.Namespaces) {
		var name string
		r.records().Decode(key, value, machine.NamespaceRecord(&name))
		r.namespaces[machine.NamespaceID(table.KeyNumber(key))] = name
	}
	for key, value := range r.scan(state.Topics) {
		t := new(machine.SavedTopic)
		r.records().Decode(key, value, t.Code)
		r.named[record.LogID(table.KeyNumber(key))] = t
	}
	for key, value := range r.scan(state.QueueConfigs) {
		q := new(machine.SavedQueue)
		r.records().Decode(key, value, q.Code)
		r.queues[queue.ID(table.KeyNumber(key))] = q
	}
	if err := r.machine.Damage(); err != nil {
		return err
	}
	logs := x.survey.Logs()
	r.reconcileTopics(logs)
	r.reconcileNamespaces(logs)
	r.reconcileQueues()
	r.reconcileGroups()
	r.reconcileSchedules()
	r.reconcileExchanges()
	retained.Load(r.records(), nil).Reconcile(r.misfit)
	r.reconcileCounters(logs)
	return r.machine.Damage()
}

func (x *checker) scan(table state.Table) func(func(key, value []byte) bool) {
	return x.state.Scan(table.Key(), table.Key())
}

func (r reconciler) misfit(format string, args ...any) {
	r.inexact = true
	r.found("%s: %s", r.disk.Path(datadir.StateFile), fmt.Sprintf(format, args...))
}

type fullName struct {
	namespace machine.NamespaceID
	name      string
}

// newestFirst suits names: of two that have the same one, the older was deleted.
func newestFirst[ID ~uint32 | ~uint64, V any](byID map[ID]V) []ID {
	ids := slices.Sorted(maps.Keys(byID))
	slices.Reverse(ids)
	return ids
}

func (r reconciler) reconcileTopics(logs map[record.LogID]log.Summary) {
	taken := map[fullName]bool{}
	for _, id := range newestFirst(r.named) {
		t, l := r.named[id], logs[id]
		name := fullName{t.Namespace, t.Name}
		switch {
		case l.Dropped:
			r.misfit("topic %q is listed, but its log %d has been deleted", t.Name, id)
			r.state.Delete(machine.TopicKey(id))
			delete(r.named, id)
			continue
		case t.Namespace != 0 && taken[name]:
			r.misfit("topic %q is listed twice, and the older, log %d, must have been deleted", t.Name, id)
			t.Namespace = 0
		case l.Partitions != t.Config.Partitions || l.Width != l.Partitions:
			r.misfit("topic %q should have %s, and log %d has %d", t.Name, plural.Count(t.Config.Partitions, "partition"), id, l.Partitions)
		default:
			taken[name] = true
			continue
		}
		taken[name], t.Config.Partitions = true, max(t.Config.Partitions, l.Width)
		r.records().Save(machine.TopicKey(id), t.Code)
	}
	for _, id := range newestFirst(logs) {
		if _, isHidden := r.namespaces[id]; r.named[id] == nil && !isHidden && !logs[id].Dropped {
			r.misfit("no topic has log %d, whose folder is named %q", id, logs[id].Name)
		}
	}
}

func (r reconciler) reconcileNamespaces(logs map[record.LogID]log.Summary) {
	used := map[machine.NamespaceID]bool{}
	for _, t := range r.named {
		used[t.Namespace] = true
	}
	for _, q := range r.queues {
		used[q.Namespace] = true
	}
	for id := range r.namespaces {
		used[id] = true
	}
	delete(used, 0)
	taken := map[string]bool{}
	for _, id := range newestFirst(used) {
		name, known := r.namespaces[id]
		if !known || taken[name] {
			name = r.newName(id)
			r.misfit("namespace %d has no name of its own, and a repair calls it %q", id, name)
			r.records().Save(machine.NamespaceKey(id), machine.NamespaceRecord(&name))
		}
		taken[name], r.namespaces[id] = true, name
		if hidden := r.named[id]; (hidden == nil || hidden.Namespace != id) && !logs[id].Dropped {
			r.misfit("the hidden log of namespace %q is not listed", name)
			r.named[id] = &machine.SavedTopic{Namespace: id, Config: api.TopicConfig{Partitions: 1}}
			r.records().Save(machine.TopicKey(id), r.named[id].Code)
		} else if logs[id].Dropped {
			r.misfit("namespace %q is listed, but has been deleted", name)
			r.state.Delete(machine.NamespaceKey(id))
			delete(r.namespaces, id)
		}
	}
}

// newName is for a namespace that has lost its own. In a shard, the one that has a user's queue or topic is the shard's.
func (r reconciler) newName(id machine.NamespaceID) string {
	isUsed := false
	for _, q := range r.queues {
		isUsed = isUsed || q.Namespace == id
	}
	for _, t := range r.named {
		isUsed = isUsed || (t.Namespace == id && t.Name != "" && t.Name != api.AuditTopic)
	}
	if isUsed && r.namespace != "" && !slices.Contains(slices.Collect(maps.Values(r.namespaces)), r.namespace) {
		return r.namespace
	}
	return fmt.Sprint("recovered-", id)
}

func (r reconciler) reconcileQueues() {
	taken := map[fullName]bool{}
	for _, id := range newestFirst(r.queues) {
		q := r.queues[id]
		name := fullName{q.Namespace, q.Name}
		if q.Namespace != 0 && taken[name] {
			r.misfit("queue %q is listed twice, and the older must have been deleted", q.Name)
			q.Delete()
			r.records().Save(machine.QueueKey(id), q.Code)
		}
		taken[name] = true
	}
	for _, id := range queue.SavedIDs(r.state) {
		if r.queues[id] != nil {
			continue
		}
		// A page that cannot be understood only makes the count low.
		tally, _ := queue.Audit(r.state, id, r.survey.Held)
		r.misfit("queue %d, with %s, has no name or settings, and a repair removes it", id, plural.Count(max(tally.Found, tally.Counted), "unfinished message"))
		queue.Erase(r.state, id)
		r.machine.Offline().RaiseCounters(0, id, record.Stamp{})
	}
}

func (r reconciler) reconcileGroups() {
	var group []byte // the key of the last one
	for key, value := range r.scan(state.Groups) {
		var saved machine.SavedGroup
		r.records().Decode(key, value, saved.Code)
		_, inNamespace := r.namespaces[machine.NamespaceID(table.KeyNumber(key))]
		name, rest, _ := state.CutText(key[1+8:])
		t := r.named[saved.Source.Log]
		switch {
		case inNamespace && len(rest) == 0:
			group = key
		case !inNamespace || !bytes.Equal(key[:len(key)-len(rest)], group) || t == nil || t.Namespace == 0:
			r.misfit("group %q, its namespace or a topic of its offsets is missing, and a repair forgets those offsets", name)
			r.state.Delete(key)
		}
	}
	for key := range r.scan(state.Schemas) {
		if _, ok := r.namespaces[machine.NamespaceID(table.KeyNumber(key))]; !ok {
			r.misfit("namespace %d has schemas but does not exist, and a repair removes them", table.KeyNumber(key))
			r.state.Delete(key)
		}
	}
}

func (r reconciler) reconcileSchedules() {
	for key, value := range r.scan(state.Schedules) {
		r.records().Decode(key, value, new(machine.Schedule).Code)
		if _, ok := r.namespaces[machine.NamespaceID(table.KeyNumber(key))]; !ok {
			name, _, _ := state.CutText(key[1+8:])
			r.misfit("the namespace of schedule %q does not exist, and a repair removes the schedule", name)
			r.state.Delete(key)
		}
	}
}

// reconcileCounters makes sure that no number in use is given out again.
func (r reconciler) reconcileCounters(logs map[record.LogID]log.Summary) {
	lastLog := slices.Max(slices.Concat(newestFirst(logs), newestFirst(r.named), []record.LogID{0}))
	lastQueue := slices.Max(append(newestFirst(r.queues), 0))
	if r.machine.Offline().RaiseCounters(lastLog, lastQueue, r.survey.Newest) && !r.inexact {
		r.misfit("its counters are behind what it holds")
	}
}

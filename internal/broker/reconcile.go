package broker

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/log"
	"github.com/fanlog/fanlog/internal/queue"
	"github.com/fanlog/fanlog/internal/record"
	"github.com/fanlog/fanlog/internal/state"
)

// reconciler holds the state's records against each other. Where one refers to
// another that is missing, it reports that, and changes the state so that it fits.
type reconciler struct {
	*examination
	namespaces map[spaceID]string
	named      map[record.LogID]*savedTopic
	boxes      map[queue.ID]*savedMailbox
}

func (x *examination) reconcile() error {
	r := reconciler{x, map[spaceID]string{}, map[record.LogID]*savedTopic{}, map[queue.ID]*savedMailbox{}}
	for key, value := range r.scan(state.Namespaces) {
		var s space
		r.decode(key, value, s.code)
		r.namespaces[spaceID(keyNumber(key))] = s.name
	}
	for key, value := range r.scan(state.Topics) {
		t := new(savedTopic)
		r.decode(key, value, t.code)
		r.named[record.LogID(keyNumber(key))] = t
	}
	for key, value := range r.scan(state.QueueConfigs) {
		box := new(savedMailbox)
		r.decode(key, value, box.code)
		r.boxes[queue.ID(keyNumber(key))] = box
	}
	if err := r.damage(); err != nil {
		return err
	}
	logs := x.survey.Logs()
	r.reconcileTopics(logs)
	r.reconcileNamespaces(logs)
	r.reconcileQueues()
	r.reconcileGroups()
	r.reconcileRetained()
	r.reconcileCounters(logs)
	return r.damage()
}

func (x *examination) scan(table state.Table) func(func(key, value []byte) bool) {
	return x.state.Scan(table.Key(), table.Key())
}

func (r reconciler) misfit(format string, args ...any) {
	r.inexact = true
	r.found("%s: %s", r.disk.Path(stateFile), fmt.Sprintf(format, args...))
}

type fullName struct {
	space spaceID
	name  string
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
		name := fullName{t.space, t.name}
		switch {
		case l.Dropped:
			r.misfit("topic %q is listed, but its log %d has been deleted", t.name, id)
			r.state.Delete(topicKey(id))
			delete(r.named, id)
			continue
		case t.space != 0 && taken[name]:
			r.misfit("topic %q is listed twice, and the older, log %d, must have been deleted", t.name, id)
			t.space = 0
		case l.Partitions != t.config.Partitions || l.Width != l.Partitions:
			r.misfit("topic %q should have %d partitions, and log %d has %d", t.name, t.config.Partitions, id, l.Partitions)
		default:
			taken[name] = true
			continue
		}
		taken[name], t.config.Partitions = true, max(t.config.Partitions, l.Width)
		r.put(topicKey(id), t.code)
	}
	for _, id := range newestFirst(logs) {
		if _, isHidden := r.namespaces[id]; r.named[id] == nil && !isHidden && !logs[id].Dropped {
			r.misfit("no topic has log %d, whose folder is named %q", id, logs[id].Name)
		}
	}
}

func (r reconciler) reconcileNamespaces(logs map[record.LogID]log.Summary) {
	used := map[spaceID]bool{}
	for _, t := range r.named {
		used[t.space] = true
	}
	for _, box := range r.boxes {
		used[box.space] = true
	}
	for id := range r.namespaces {
		used[id] = true
	}
	delete(used, 0)
	taken := map[string]bool{}
	for _, id := range newestFirst(used) {
		name, known := r.namespaces[id]
		if !known || taken[name] {
			name = fmt.Sprint("recovered-", id)
			r.misfit("namespace %d has no name of its own, and a repair calls it %q", id, name)
			r.put(spaceKey(id), func(c *codec.Coder) { codec.String(c, &name) })
		}
		taken[name], r.namespaces[id] = true, name
		if hidden := r.named[id]; (hidden == nil || hidden.space != id) && !logs[id].Dropped {
			r.misfit("the hidden log of namespace %q is not listed", name)
			r.named[id] = &savedTopic{space: id, config: api.TopicConfig{Partitions: 1}}
			r.put(topicKey(id), r.named[id].code)
		} else if logs[id].Dropped {
			r.misfit("namespace %q is listed, but has been deleted", name)
			r.state.Delete(spaceKey(id))
			delete(r.namespaces, id)
		}
	}
}

func (r reconciler) reconcileQueues() {
	taken := map[fullName]bool{}
	for _, id := range newestFirst(r.boxes) {
		box := r.boxes[id]
		name := fullName{box.space, box.name}
		if box.space != 0 && taken[name] {
			r.misfit("queue %q is listed twice, and the older must have been deleted", box.name)
			box.space, box.device = 0, nil
			r.put(mailboxKey(id), box.code)
		}
		taken[name] = true
	}
	for _, id := range queue.SavedIDs(r.state) {
		if r.boxes[id] != nil {
			continue
		}
		// A page that cannot be understood only makes the count low.
		tally, _ := queue.Audit(r.state, id, r.survey.Held)
		r.misfit("queue %d, with %d unfinished messages, has no name or settings, and a repair removes it", id, max(tally.Found, tally.Counted))
		queue.Erase(r.state, id)
		r.lastQueue = max(r.lastQueue, id)
	}
}

func (r reconciler) reconcileGroups() {
	var group []byte // the key of the last one
	for key, value := range r.scan(state.Groups) {
		var saved savedGroup
		r.decode(key, value, saved.code)
		_, inNamespace := r.namespaces[spaceID(keyNumber(key))]
		name, rest, _ := state.CutText(key[1+8:])
		t := r.named[saved.source.Log]
		switch {
		case inNamespace && len(rest) == 0:
			group = key
		case !inNamespace || !bytes.Equal(key[:len(key)-len(rest)], group) || t == nil || t.space == 0:
			r.misfit("group %q, its namespace or a topic of its offsets is missing, and a repair forgets those offsets", name)
			r.state.Delete(key)
		}
	}
	for key := range r.scan(state.Schemas) {
		if _, ok := r.namespaces[spaceID(keyNumber(key))]; !ok {
			r.misfit("namespace %d has schemas but does not exist, and a repair removes them", keyNumber(key))
			r.state.Delete(key)
		}
	}
}

func (r reconciler) reconcileRetained() {
	for key, value := range r.scan(state.Retained) {
		var m retained
		r.decode(key, value, m.code)
		if _, ok := r.state.Get(pathKey(state.RetainedBodies, key[1:])); !ok && len(m.inline) == 0 {
			r.misfit("the retained message of %q is missing", bytes.ReplaceAll(key[1+spaceIDBytes:len(key)-1], []byte{0}, []byte("/")))
			r.dropRetained(key[1:])
		}
	}
	for key := range r.scan(state.RetainedExpiry) {
		var m retained
		path := key[len(retainedExpiryKey(0, nil)):]
		value, _ := r.state.Get(pathKey(state.Retained, path))
		if r.decode(key, value, m.code); len(path) > spaceIDBytes && m.expires != record.Time(keyNumber(key)) {
			r.misfit("a retained message that is missing is still due to expire")
			r.state.Delete(key)
		}
	}
}

// reconcileCounters makes sure that no number in use is given out again.
func (r reconciler) reconcileCounters(logs map[record.LogID]log.Summary) {
	before := r.meta
	r.lastLog = slices.Max(slices.Concat(newestFirst(logs), newestFirst(r.named), []record.LogID{r.lastLog}))
	r.lastQueue = slices.Max(append(newestFirst(r.boxes), r.lastQueue))
	r.now, r.serial = max(r.now, r.survey.Newest.Time), max(r.serial, r.survey.Newest.Serial)
	if r.meta != before && !r.inexact {
		r.misfit("its counters are behind what it holds")
	}
}

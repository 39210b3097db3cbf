package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
)

// world is one account of what the broker holds.
type world struct {
	model
	now   time.Time
	ahead time.Duration // of the wall clock

	// past is what a power cut may take it back to.
	past []*world
	// inDoubt is set during a change that may not have been finished.
	inDoubt bool

	// served are the answers that waiting pulls have yet to be seen with, and freeTurn the
	// first turn of the next.
	served   []served
	freeTurn int
	// wills counts those that have fallen due.
	wills int
}

// model is a broker as one would first write it: lists, searched from end to end.
type model struct {
	jumped    bool // the janitor has yet to excuse a jump of the clock
	spaces    []*space
	producers [2]answer
	lane      lane
	accounts  accounts
	// serial numbers stored messages and created topics.
	serial int
}

type space struct {
	name     string
	queues   []*queue
	topics   []*topic
	dedup    map[string]memo
	retained map[string]retained
	schemas  registry
	quotas   api.Quotas
}

func newWorld() *world {
	return &world{model: model{spaces: []*space{{name: api.DefaultNamespace}}, accounts: accounts{map[string]string{}, map[string]user{}}}}
}

// promise precedes each change that is synced before it is answered.
func (w *world) promise() {
	if w.inDoubt {
		w.risk()
	} else {
		w.past = nil
	}
}

// risk precedes each change that a power cut may lose.
func (w *world) risk() { w.past = append(w.past, w.clone()) }

func (w *world) clone() *world {
	c := *w
	c.past, c.inDoubt = slices.Clip(w.past), false
	c.spaces = cloneEach(w.spaces, func(sp *space) {
		sp.queues = cloneEach(sp.queues, (*queue).detach)
		sp.topics = cloneEach(sp.topics, (*topic).detach)
		sp.dedup, sp.retained = maps.Clone(sp.dedup), maps.Clone(sp.retained)
		sp.schemas.subjects = maps.Clone(sp.schemas.subjects)
	})
	c.accounts = accounts{maps.Clone(w.accounts.roles), maps.Clone(w.accounts.users)}
	return &c
}

// cloneEach copies values, and lets detach copy what they would still share.
func cloneEach[T any](originals []*T, detach func(*T)) []*T {
	values, copies := make([]T, len(originals)), make([]*T, len(originals))
	for i, original := range originals {
		values[i], copies[i] = *original, &values[i]
		if detach != nil {
			detach(copies[i])
		}
	}
	return copies
}

func find[T any](list []*T, is func(*T) bool) *T {
	if i := slices.IndexFunc(list, is); i >= 0 {
		return list[i]
	}
	return nil
}

func without[T comparable](list []T, gone T) []T {
	return slices.DeleteFunc(list, func(v T) bool { return v == gone })
}

// space returns a namespace, or an empty one that is no part of the world.
func (w *world) space(name string) *space {
	if sp := find(w.spaces, func(sp *space) bool { return sp.name == name }); sp != nil {
		return sp
	}
	return &space{name: name}
}

func (w *world) ensureSpace(name string) *space {
	sp := w.space(name)
	if !slices.Contains(w.spaces, sp) {
		w.spaces = append(w.spaces, sp)
	}
	return sp
}

func (w *world) allQueues(yield func(*space, *queue) bool) {
	for _, sp := range w.spaces {
		for _, q := range slices.Clone(sp.queues) {
			if !yield(sp, q) {
				return
			}
		}
	}
}

// restart forgets what is not durable.
func (w *world) restart(now time.Time) {
	w.now, w.served, w.jumped = now, nil, false
	w.returnSharedLeases()
	for _, q := range w.allQueues {
		if q.session.visit != 0 {
			q.session.leftAt = now
		}
		q.consumers, q.lastUsed, q.session.visit = consumers{}, now, 0
	}
}

package cluster

import "sync"

// peerTable holds a value for each node's id, which is zero at first. It is safe for concurrent use.
type peerTable[V any] struct {
	mu   sync.Mutex
	byID map[string]V
}

func (t *peerTable[V]) of(id string) V {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byID[id]
}

// change returns the new value.
func (t *peerTable[V]) change(id string, change func(*V)) V {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byID == nil {
		t.byID = map[string]V{}
	}
	v := t.byID[id]
	change(&v)
	t.byID[id] = v
	return v
}

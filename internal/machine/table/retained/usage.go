package retained

import (
	"maps"
	"slices"

	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// The sums that quotas need are saved, so that a start reads no message. One that is zero has no key.
//
//	RetainedBytes  namespace        ->  bytes
//	RetainedBytes  namespace, user  ->  bytes

// usage is what a message adds to those sums.
type usage struct {
	user  string
	bytes int64
}

func (u *usage) code(c *codec.Coder) {
	codec.String(c, &u.user)
	codec.Int(c, &u.bytes)
}

type sum int64

func (s *sum) code(c *codec.Coder) { codec.Int(c, s) }

// sumKeys returns the keys of the sums that a user's message at a path is in.
func sumKeys(path []byte, user string) (all, own state.Key) {
	all = pathKey(state.RetainedBytes, path[:namespaceBytes])
	return all, all.Text(user)
}

// Bytes returns the size of a namespace's retained messages.
func (t *Table) Bytes(namespace record.LogID) int64 {
	all, _ := sumKeys(namespacePath(namespace), "")
	return int64(t.sum(all))
}

// BytesBy returns the size of those that one user has published.
func (t *Table) BytesBy(namespace record.LogID, user string) int64 {
	_, own := sumKeys(namespacePath(namespace), user)
	return int64(t.sum(own))
}

func (t *Table) sum(key state.Key) (s sum) {
	t.store.Load(key, s.code)
	return s
}

func (t *Table) setSum(key state.Key, s sum) {
	if s == 0 {
		t.store.Delete(key)
	} else {
		t.store.Save(key, s.code)
	}
}

func (t *Table) count(path []byte, user string, change int64) {
	if change != 0 {
		all, own := sumKeys(path, user)
		t.setSum(all, t.sum(all)+sum(change))
		t.setSum(own, t.sum(own)+sum(change))
	}
}

// recount makes the sums those of the messages that there are.
func (t *Table) recount(misfit func(format string, args ...any)) {
	sums := map[string]sum{}
	for key := range t.store.Scan(state.RetainedBytes.Key(), state.RetainedBytes.Key()) {
		sums[string(key)] = 0
	}
	for key, value := range t.store.Scan(state.Retained.Key(), state.Retained.Key()) {
		var r saved
		t.store.Decode(key, value, r.code)
		all, own := sumKeys(key[1:], r.user)
		sums[string(all)] += sum(r.bytes)
		sums[string(own)] += sum(r.bytes)
	}
	for _, key := range slices.Sorted(maps.Keys(sums)) {
		if found := t.sum(state.Key(key)); found != sums[key] {
			misfit("retained messages of %d bytes are counted as %d", sums[key], found)
			t.setSum(state.Key(key), sums[key])
		}
	}
}

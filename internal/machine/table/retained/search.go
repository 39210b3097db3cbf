package retained

import (
	"bytes"
	"strings"

	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// One step of a search looks at SearchSeeks keys, and stops once it has so many bytes.
const (
	SearchSeeks = 512
	searchBytes = 1 << 20
)

// Search is a walk over the saved messages that an MQTT filter
// matches. It seeks from one possible match to the next, so its cost follows
// the branches under the filter's wildcards, and not the number of messages.
type Search struct {
	Filter string
	Done   bool
	from   []byte // the levels of the next path to look at
}

// Code lists its fields.
func (s *Search) Code(c *codec.Coder) {
	codec.String(c, &s.Filter)
	codec.Bytes(c, &s.from)
}

// Step takes one step, for up to most messages, and gives visit a block for each message.
// If that returns false the step ends, and the next begins with the same message.
func (t *Table) Step(namespace record.LogID, search *Search, now record.Time, most int, visit func(_ *record.Block, expires record.Time) bool) {

	filter := strings.Split(search.Filter, "/")
	prefix := pathKey(state.Retained, namespacePath(namespace))
	for seeks, size := 0, 0; seeks < SearchSeeks && most > 0 && size < searchBytes && !search.Done; seeks++ {
		key, value, ok := t.store.Seek(append(prefix[:len(prefix):len(prefix)], search.from...), prefix)
		if !ok {
			search.Done = true
			return
		}
		before := search.from
		var matches bool
		var r saved
		matches, search.from = comparePath(key[len(prefix):], filter)
		search.Done = search.from == nil
		if !matches || !t.store.Decode(key, value, r.code) || r.expiredBy(now) {
			continue
		}
		if len(r.inline) == 0 {
			r.inline, _ = t.store.Get(pathKey(state.RetainedBodies, key[1:]))
		}
		block, err := record.NewBlock(record.Stamp{Time: r.time, Hidden: true}, r.inline)
		if err != nil {
			t.store.Reject(key, err)
			return
		}
		size, most = size+len(r.inline), most-1
		if !visit(block, r.expires) {
			search.from, search.Done = before, false
			return
		}
	}
}

// comparePath reports whether a filter matches the levels of a path, and returns
// the least levels after those that it could match, or nil if there are none.
func comparePath(path []byte, filter []string) (matches bool, next []byte) {
	wildEnd := 0 // where the last level that a wildcard took ends
	nextBranch := func() []byte {
		if wildEnd == 0 {
			return nil
		}
		return append(bytes.Clone(path[:wildEnd-1]), 1)
	}
	if (filter[0] == "+" || filter[0] == "#") && path[0] == '$' {
		return false, []byte{'$' + 1}
	}
	at := 0
	for _, wanted := range filter {
		if wanted == "#" || at == len(path) {
			return wanted == "#", append(bytes.Clone(path), 0)
		}
		level := path[at : at+bytes.IndexByte(path[at:], 0)]
		switch {
		case wanted == "+":
			wildEnd = at + len(level) + 1
		case string(level) < wanted:
			return false, append(append(bytes.Clone(path[:at]), wanted...), 0)
		case string(level) > wanted:
			return false, nextBranch()
		}
		at += len(level) + 1
	}
	return at == len(path), nextBranch()
}

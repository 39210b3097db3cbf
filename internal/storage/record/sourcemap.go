package record

// SourceMap is a map for a loop that looks up each message's partition. The first few are found
// without hashing (BenchmarkPublish in package client).
// Its zero value is empty.
type SourceMap[V any] struct {
	near [16]struct {
		source Source
		value  V
		used   bool
	}
	others map[Source]V
}

func (s Source) slot(slots int) int { return int((uint32(s.Log)*7 + s.Partition) % uint32(slots)) }

// Get returns the value of a source, if it has one.
func (m *SourceMap[V]) Get(s Source) (V, bool) {
	if e := &m.near[s.slot(len(m.near))]; !e.used || e.source == s {
		return e.value, e.used
	}
	value, ok := m.others[s]
	return value, ok
}

// Put sets it.
func (m *SourceMap[V]) Put(s Source, value V) {
	if e := &m.near[s.slot(len(m.near))]; !e.used || e.source == s {
		e.source, e.value, e.used = s, value, true
		return
	}
	if m.others == nil {
		m.others = map[Source]V{}
	}
	m.others[s] = value
}

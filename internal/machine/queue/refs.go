package queue

import (
	"cmp"

	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// Ref is where a message is stored.
type Ref struct {
	Source record.Source
	Offset record.Offset
}

// CompareRefs orders references by log, partition and offset.
func CompareRefs(a, b Ref) int {
	return cmp.Or(cmp.Compare(a.Source.Log, b.Source.Log),
		cmp.Compare(a.Source.Partition, b.Source.Partition), cmp.Compare(a.Offset, b.Offset))
}

// CodeRef lists the fields of a reference.
func CodeRef(c *codec.Coder, ref *Ref) {
	CodeSource(c, &ref.Source)
	codec.Int(c, &ref.Offset)
}

// Refs tells where the messages of a run are stored. It can be read without a lock.
type Refs struct {
	// With a list, start has only an offset, which is a place in that.
	start Ref
	list  *selection
}

// Ref returns that of the run's message i.
func (r *Refs) Ref(i int) Ref {
	if r.list != nil {
		return r.list.ref(int(r.start.Offset) + i)
	}
	return Ref{r.start.Source, r.start.Offset + record.Offset(i)}
}

// Shared reports whether they are of a selection that other queues have had, as far as is known.
func (r *Refs) Shared() bool { return r.list != nil && r.list.shared }

// Footprint is the memory that they keep in use.
func (r *Refs) Footprint() int {
	if r.list == nil {
		return 0
	}
	return r.list.footprint()
}

// Neighbours counts the messages from i to before end that follow each other in one partition.
func (r *Refs) Neighbours(i, end int) int {
	if r.list == nil {
		return end - i
	}
	messages := r.list.messages[r.start.Offset:][i:end]
	first, n := messages[0], 1
	offsets := r.list.parts[first.part].offsets[first.index:]
	for n < len(messages) && messages[n].part == first.part && offsets[n] == offsets[0]+record.Offset(n) {
		n++
	}
	return n
}

package log

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/fanlog/fanlog/internal/storage/record"
)

// Replicas are the other nodes that keep the same logs. Their blocks are the same
// too, but not their segments, and each has rewritten and deleted at its own times.
type Replicas interface {
	// Others returns their names.
	Others() []string
	// Fetch returns what [Store.SendRange] writes on one of them.
	Fetch(ctx context.Context, node string, r Range) (io.ReadCloser, error)
}

// Range is the offsets of a partition from one up to another.
type Range struct {
	Source   record.Source
	From, To record.Offset
}

// A range travels as the blocks that begin in it, with no salt, and a last byte.
//
//	(header  body)...  ending:1
const (
	endingWhole   = iota // that is all that the replica keeps of it
	endingDamaged        // some of it is damaged there too
	endingBehind         // the replica has not come that far
)

// SendRange writes the sound blocks of a range, for a replica whose own are damaged.
// It never waits for a block to be mended, so two replicas cannot wait for each other.
func (s *Store) SendRange(to io.Writer, r Range) error {
	p := s.Partition(r.Source)
	if p == nil || p.End() < r.To {
		_, err := to.Write([]byte{endingBehind})
		return err
	}
	w, ending := bufio.NewWriter(to), byte(endingWhole)
	for o := r.From; o < r.To; {
		b, err := p.readSegment(o)
		damage, damaged := errors.AsType[*DamageError](err)
		switch {
		case damaged:
			o, ending = damage.To, endingDamaged
		case errors.Is(err, ErrGone):
			o = p.afterHole(o)
		case err != nil:
			return err
		case b.Base < r.From || b.Base >= r.To:
			o = b.End()
		default:
			if _, err := w.Write(append(b.AppendHeader(nil, 0), b.Body()...)); err != nil {
				return err
			}
			o = b.End()
		}
	}
	return errors.Join(w.WriteByte(ending), w.Flush())
}

// receiveRange verifies each block before it hands it to take.
func receiveRange(from io.Reader, take func(*record.Block) error) (ending byte, err error) {
	r := bufio.NewReader(from)
	for {
		head, err := r.Peek(record.MaxHeaderSize)
		if len(head) == 0 {
			return 0, err
		}
		if len(head) == 1 && head[0] <= endingBehind {
			return head[0], nil
		}
		h, ok := record.ParseHeader(head, 0)
		if !ok {
			return 0, errors.New("it has sent a bad header")
		}
		stored := make([]byte, h.Size+h.BodySize)
		if _, err := io.ReadFull(r, stored); err != nil {
			return 0, err
		}
		b, err := record.NewBlock(h.Stamp, stored[h.Size:])
		if err == nil {
			err = take(b)
		}
		if err != nil {
			return 0, err
		}
	}
}

// fetcher gets the blocks of one segment's damaged extents.
type fetcher struct {
	replicas Replicas
	source   record.Source
	// away are the replicas that have failed once, and are not asked again.
	away     map[string]error
	answered bool
}

func newFetcher(replicas Replicas, seg *segment) *fetcher {
	return &fetcher{replicas: replicas, source: seg.partition.source, away: map[string]error{}}
}

// fetched is what the replicas have of one extent.
type fetched struct {
	blocks []*record.Block // in order
	// exact reports that they are the very blocks that the extent had.
	exact bool
	// obstacle is why asking again may give more. It is nil if every replica has
	// answered that its copy is damaged too.
	obstacle error
}

// fetch asks one replica after another, until their blocks fill the extent.
func (f *fetcher) fetch(ctx context.Context, e extent, edition uint32) (got fetched) {
	byBase := map[record.Offset]*record.Block{}
	take := func(b *record.Block) error {
		if b.Base < e.offset || b.Base >= e.end || (e.body != nil && b.Base == e.stamp.Base && b.Stamp != e.stamp) {
			return fmt.Errorf("its block at offset %d is not the one that belongs there", b.Base)
		}
		if known := byBase[b.Base]; known == nil || known.Len() < b.Len() {
			byBase[b.Base] = b
		}
		return nil
	}
	var released error
	for _, node := range f.replicas.Others() {
		ending, err := f.ask(ctx, node, Range{f.source, e.offset, e.end}, take)
		if err != nil {
			got.obstacle = fmt.Errorf("node %q may have a copy: %w", node, err)
		} else if ending == endingWhole {
			released = fmt.Errorf("node %q has already deleted some, which this node has yet to do", node)
		}
		got.blocks = slices.SortedFunc(maps.Values(byBase), func(a, b *record.Block) int { return cmp.Compare(a.Base, b.Base) })
		// Unless this segment was rewritten, no replica has more than it had.
		got.exact = edition == 0 && storedSize(got.blocks) == e.size
		if got.exact {
			break
		}
	}
	got.obstacle = cmp.Or(got.obstacle, released)
	return got
}

func (f *fetcher) ask(ctx context.Context, node string, r Range, take func(*record.Block) error) (ending byte, err error) {
	if err := f.away[node]; err != nil {
		return 0, err
	}
	stream, err := f.replicas.Fetch(ctx, node, r)
	if err == nil {
		defer stream.Close()
		ending, err = receiveRange(stream, take)
	}
	if err == nil && ending == endingBehind {
		err = errors.New("it has not caught up that far")
	}
	f.away[node], f.answered = err, f.answered || err == nil
	return ending, err
}

func storedSize(blocks []*record.Block) (size int64) {
	var sizer buffers
	for _, b := range blocks {
		size += sizer.storedSize(b)
	}
	return size
}

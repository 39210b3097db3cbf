package shard

import (
	"cmp"
	"container/heap"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// spansSince returns what the created topics that filters could match have
// stored, from their first messages with a timestamp of since or later.
func (s *Shard) spansSince(ctx context.Context, namespace string, filters []string, since record.Time) ([]machine.Span, error) {
	var sources []record.Source
	err := s.Lookup(ctx, func(c machine.Catalog) error {
		n := c.Namespace(namespace)
		names, err := n.Topics(api.Page{})
		for _, name := range names {
			if slices.ContainsFunc(filters, func(filter string) bool { return mayMatchUnder(filter, name) }) {
				t, _ := n.Topic(name)
				for p := range t.Config().Partitions {
					sources = append(sources, t.Source(p))
				}
			}
		}
		return err
	})
	var spans []machine.Span
	for _, source := range sources {
		if p := s.logs.Partition(source); p != nil && err == nil {
			span := machine.Span{Source: source}
			span.Next, _, err = p.SeekTimestamp(since)
			span.End = p.End()
			spans = append(spans, span)
		}
	}
	return spans, err
}

// mayMatchUnder reports whether a filter, in any syntax, could match a topic
// whose first level is name.
func mayMatchUnder(filter, name string) bool {
	first, _, _ := strings.Cut(filter, "/")
	if wildcard := strings.IndexAny(first, "*+#>"); wildcard >= 0 {
		return strings.HasPrefix(name, first[:wildcard])
	}
	return first == name
}

// history reads spans as one, in the order of publishing.
type history struct {
	s     *Shard
	heads historyHeads
}

// historyHead is a span, at its next record.
type historyHead struct {
	machine.Span
	partition Log
	block     *record.Block
	index     int
}

func (s *Shard) openHistory(spans []machine.Span) (*history, error) {
	h := &history{s: s}
	for _, span := range spans {
		p := s.logs.Partition(span.Source)
		if p == nil {
			continue
		}
		head := &historyHead{Span: span, partition: s.Log(p)}
		if more, err := h.load(head); err != nil {
			return nil, err
		} else if more {
			h.heads = append(h.heads, head)
		}
	}
	heap.Init(&h.heads)
	return h, nil
}

// first returns the span that has the oldest record, or nil at the end.
func (h *history) first() *historyHead {
	if len(h.heads) == 0 {
		return nil
	}
	return h.heads[0]
}

// advance moves past the oldest record.
func (h *history) advance() error {
	head := h.heads[0]
	head.Next++
	more, err := h.load(head)
	if !more {
		heap.Pop(&h.heads)
	} else if len(h.heads) > 1 {
		heap.Fix(&h.heads, 0)
	}
	return err
}

// load moves a head to its first record at or after next, if it has one. What
// retention, compaction or a deletion has taken meanwhile is skipped, and so is damage.
func (h *history) load(head *historyHead) (more bool, err error) {
	for head.Next < head.End {
		if head.block != nil && head.Next < head.block.End() {
			head.index = head.block.Find(head.Next)
			head.Next = head.block.Offset(head.index)
			return head.Next < head.End, nil
		}
		if start := head.partition.Start(); head.Next < start {
			h.s.logger.Warn("retention has removed messages before a replay reached them", "from", head.Next, "to", min(start, head.End))
			head.Next = start
		}
		head.block, err = head.partition.Read(head.Next)
		if after, damaged := SkipDamage(err); damaged {
			h.s.logger.Error("damaged messages are left out of a replay", "error", err)
			head.Next = after
		} else if err != nil && !errors.Is(err, log.ErrGone) {
			return false, err
		} else if head.block == nil && head.Next >= head.partition.Start() {
			break
		}
	}
	return false, nil
}

// rest returns what is still to be read.
func (h *history) rest() []machine.Span {
	var spans []machine.Span
	for _, head := range h.heads {
		spans = append(spans, head.Span)
	}
	return spans
}

type historyHeads []*historyHead

func (h historyHeads) Len() int { return len(h) }

func (h historyHeads) Swap(i, j int) { h[i], h[j] = h[j], h[i] }

func (h historyHeads) Less(i, j int) bool {
	a, b := h[i], h[j]
	if order := cmp.Compare(a.block.Serial, b.block.Serial); order != 0 {
		return order < 0
	}
	return a.block.Place(a.index) < b.block.Place(b.index)
}

func (h *historyHeads) Push(x any) { *h = append(*h, x.(*historyHead)) }

func (h *historyHeads) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}

package broker

import (
	"cmp"
	"container/heap"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/log"
	"github.com/fanlog/fanlog/internal/queue"
	"github.com/fanlog/fanlog/internal/record"
)

// span is the offsets of a partition that are still to be read, up to but
// without end.
type span struct {
	source    record.Source
	next, end record.Offset
}

func codeSpan(c *codec.Coder, s *span) {
	queue.CodeSource(c, &s.source)
	codec.Int(c, &s.next)
	codec.Int(c, &s.end)
}

// spansSince returns what the created topics that filters could match have
// stored, from their first messages with a timestamp of since or later.
func (n namespace) spansSince(ctx context.Context, filters []string, since time.Time) ([]span, error) {
	var sources []record.Source
	err := n.lookup(ctx, func(s *space) error {
		s.topics.Scan(func(name string, t *topic) bool {
			if slices.ContainsFunc(filters, func(filter string) bool { return mayMatchUnder(filter, name) }) {
				for p := range t.config.Partitions {
					sources = append(sources, t.source(p))
				}
			}
			return true
		})
		return nil
	})
	var spans []span
	for _, source := range sources {
		if p := n.b.logs.Partition(source); p != nil && err == nil {
			s := span{source: source}
			s.next, _, err = p.SeekTimestamp(record.TimeOf(since))
			s.end = p.End()
			spans = append(spans, s)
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
	b     *Broker
	heads historyHeads
}

// historyHead is a span, at its next record.
type historyHead struct {
	span
	partition *log.Partition
	block     *record.Block
	index     int
}

func (b *Broker) openHistory(spans []span) (*history, error) {
	h := &history{b: b}
	for _, s := range spans {
		head := &historyHead{span: s, partition: b.logs.Partition(s.source)}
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
	head.next++
	more, err := h.load(head)
	if !more {
		heap.Pop(&h.heads)
	} else if len(h.heads) > 1 {
		heap.Fix(&h.heads, 0)
	}
	return err
}

// load moves a head to its first record at or after next, if it has one. What
// retention or a deletion has taken meanwhile is skipped, and so is damage.
func (h *history) load(head *historyHead) (more bool, err error) {
	for head.partition != nil && head.next < head.end {
		if head.block != nil && head.next < head.block.End() {
			head.index = head.block.Find(head.next)
			head.next = head.block.Offset(head.index)
			return head.next < head.end, nil
		}
		if start := head.partition.Start(); head.next < start {
			h.b.logger.Warn("retention has removed messages before a replay reached them", "from", head.next, "to", min(start, head.end))
			head.next = start
		}
		head.block, err = head.partition.Read(head.next)
		if after, damaged := skipDamage(err); damaged {
			h.b.logger.Error("damaged messages are left out of a replay", "error", err)
			head.next = after
		} else if err != nil && !errors.Is(err, errGone) {
			return false, err
		} else if head.block == nil && head.next >= head.partition.Start() {
			break
		}
	}
	return false, nil
}

// rest returns what is still to be read.
func (h *history) rest() []span {
	var spans []span
	for _, head := range h.heads {
		spans = append(spans, head.span)
	}
	return spans
}

type historyHeads []*historyHead

func (h historyHeads) Len() int      { return len(h) }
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

// Package slice says what belongs to each shard of a wide namespace: which messages, partitions,
// ids and receipts, and how much of each limit. Clients and brokers go by the same rules.
package slice

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/route"
)

// MaxWidth bounds the shards of one namespace, since ids and receipts name theirs in one byte.
const MaxWidth = 256

// Slice is one shard's part of a wide namespace. Its zero value is all of a namespace that is not wide.
type Slice struct {
	// Index counts from 0, and Width is how many there are.
	Index, Width int
}

// IsWide reports whether there are others.
func (s Slice) IsWide() bool { return s.Width > 1 }

// IsFirst reports whether it is the one that decides on definitions, and has the groups and the schedules.
func (s Slice) IsFirst() bool { return s.Index == 0 }

// Name returns what stands for the slice wherever a namespace is named, such as "acme/2/4".
// No namespace's own name has a slash.
func (s Slice) Name(namespace string) string {
	if !s.IsWide() {
		return namespace
	}
	return fmt.Sprintf("%s/%d/%d", namespace, s.Index, s.Width)
}

// Parse undoes [Slice.Name]. Any other text is returned as it is.
func Parse(name string) (namespace string, s Slice) {
	namespace, numbers, found := strings.Cut(name, "/")
	if !found {
		return name, s
	}
	index, width, _ := strings.Cut(numbers, "/")
	s.Index, _ = strconv.Atoi(index) // what is no number fails the test below
	s.Width, _ = strconv.Atoi(width)
	if s.Index < 0 || s.Index >= s.Width || s.Width > MaxWidth || s.Name(namespace) != name {
		return name, Slice{}
	}
	return namespace, s
}

// HasPartition reports whether a partition of every created topic is this slice's.
func (s Slice) HasPartition(partition int) bool {
	return !s.IsWide() || partition%s.Width == s.Index
}

// Share returns the slice's part of a limit. The parts add up to it. One that is off stays so.
func Share[N int | int64](s Slice, limit N) N {
	if !s.IsWide() || limit <= 0 {
		return limit
	}
	share := limit / N(s.Width)
	if N(s.Index) < limit%N(s.Width) {
		share++
	}
	return share
}

// Any is the place of a message that may go to whichever slice.
const Any = -1

// OfMessage returns the index of a message's slice, or [Any]. KeyLevel is that of the
// created topic which would store it. Partition counts are multiples of the width,
// so a key's partition is in that slice in every topic.
func OfMessage(m *api.Message, keyLevel, width int) int {
	key := m.Key
	switch {
	case m.Queue == "" && route.IsReplyAddress(m.Topic):
		return OfKey([]byte(m.Topic), width)
	case m.Partition != nil:
		return max(*m.Partition, 0) % width
	case key == nil && keyLevel > 0 && m.Queue == "":
		key = route.LevelOf(m.Topic, keyLevel)
	}
	switch {
	case key != nil:
		return OfKey(key, width)
	case m.DedupID != "":
		return OfKey([]byte(m.DedupID), width)
	}
	return Any
}

// OfKey returns the index of a key's slice.
func OfKey(key []byte, width int) int { return int(route.PartitionOf(key, uint32(width))) }

// An id starts with its broker's incarnation, and a receipt has its epoch after four bytes.
// In a slice, the first byte of both is the index.

// OfID returns the index of the slice that has stored a message. One that is made up gets any.
func OfID(id api.ID, width int) int { return int(id[0]) % width }

// OfReceipt is [OfID] for a delivery.
func OfReceipt(r *api.Receipt, width int) int { return int(r[4]) % width }

// ErrMisplaced refuses what was sent to one slice and belongs to another. Nothing has changed.
var ErrMisplaced = &api.Error{Code: "misplaced", Message: "it belongs to another shard of the namespace"}

// Refuse is the error for what a wide namespace cannot honour.
func Refuse(what, reason, alternative string) error {
	return api.ErrInvalid.Withf("a wide namespace cannot have %s, since %s: %s", what, reason, alternative)
}

// OneShard is the alternative that there always is.
const OneShard = "use a namespace with one shard"

// ErrConditionalDeletion refuses the deletion of a queue or a topic that depends on how many messages it has.
var ErrConditionalDeletion = Refuse("a deletion with if_empty or at_most", "one shard may get a message while another is counted",
	"stop the publishers, check the count and delete without the condition, or "+OneShard)

// RefusesCondition reports whether an error is [ErrConditionalDeletion], also one that has come over the network.
func RefusesCondition(err error) bool {
	return errors.Is(err, api.ErrInvalid) && strings.Contains(err.Error(), ErrConditionalDeletion.Error())
}

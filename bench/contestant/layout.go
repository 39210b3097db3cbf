package contestant

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// Topic is the usual one, and the only one that a cluster or a tree takes.
const Topic = "bench"

// A Layout says where the messages of one topic go.
type Layout struct {
	Topic string
	// Readers is how many queues, groups or subscribers each get every message. With
	// none, the readers are the queues that a [QueueMaker] makes.
	Readers int
	// Tree sends each message to a topic under the layout's, such as one of the
	// [Leaves]. Peers then carry its topic and its key too.
	Tree bool
	// Narrow adds five readers after the others, which each want part of a tree.
	Narrow bool
	// Live stores nothing: the readers are subscribers.
	Live bool
	// Partitions, unless 0, makes fanlog create the topic. A peer's stream is a log
	// of one partition in any case.
	Partitions int
	// Shards, unless 0, makes fanlog's namespace wide, so that only the messages of a key keep their order.
	Shards int
	// Groups read the created topic, in place of queues.
	Groups bool
	// OrderByKey makes fanlog's queues hand out one message of a key at a time.
	OrderByKey bool
	// Where is a selector for fanlog's queues, which every message must meet.
	Where string
	// FairBy and PushTo are the fair_by of fanlog's queues, and the URL of their push.
	FairBy, PushTo string
	// Restarts takes back the peers' settings that buy speed at the cost of
	// messages, or of time, after a kill.
	Restarts bool
}

// A Leaf is a topic of the tree.
type Leaf struct {
	// Topic has slashes between its levels, and Subject has dots.
	Topic, Subject string

	region, event string
}

// Leaves are the 40 topics of the tree, such as bench/eu/created.
var Leaves = func() (leaves []Leaf) {
	for _, region := range strings.Fields("eu us asia africa oceania") {
		for _, event := range strings.Fields("created paid packed shipped delivered returned refunded cancelled") {
			levels := []string{Topic, region, event}
			leaves = append(leaves, Leaf{strings.Join(levels, "/"), strings.Join(levels, "."), region, event})
		}
	}
	return leaves
}()

// narrowFilters overlap, so that topics differ in their sets of readers. An empty
// level matches any.
var narrowFilters = []struct{ name, region, event string }{
	{"eu", "eu", ""},
	{"us", "us", ""},
	{"created", "", "created"},
	{"paid", "", "paid"},
	{"asia-refunded", "asia", "refunded"},
}

// AllReaders counts the narrow readers too.
func (l Layout) AllReaders() int {
	if l.Narrow {
		return l.Readers + len(narrowFilters)
	}
	return l.Readers
}

// IsNarrow reports whether the nth reader gets only some of the messages.
func (l Layout) IsNarrow(n int) bool { return l.Narrow && n >= l.Readers }

// Wants reports whether the nth reader gets the messages of a leaf.
func (l Layout) Wants(n int, leaf *Leaf) bool {
	if !l.IsNarrow(n) {
		return true
	}
	f := &narrowFilters[n-l.Readers]
	return (f.region == "" || f.region == leaf.region) && (f.event == "" || f.event == leaf.event)
}

// filter spells the nth reader's filter with a server's separator, and its
// wildcards for one level and for the rest.
func (l Layout) filter(n int, separator, one, rest string) string {
	switch {
	case l.IsNarrow(n):
		f := narrowFilters[n-l.Readers]
		return strings.Join([]string{l.Topic, cmp.Or(f.region, one), cmp.Or(f.event, one)}, separator)
	case l.Tree:
		return l.Topic + separator + rest
	}
	return l.Topic
}

// ReaderName is the name of the nth reader's queue, group or consumer.
func (l Layout) ReaderName(n int) string { return fmt.Sprint(l.Topic, "-", n) }

// subject is where a peer that has dots between levels sends a message.
func (l Layout) subject(m Message) string {
	if m.Leaf != nil {
		return m.Leaf.Subject
	}
	return l.Topic
}

// A Message is a message to publish. Outside a tree, peers get only the value.
type Message struct {
	Key, Value []byte
	Topic      string // in place of the layout's
	Leaf       *Leaf  // of that topic, in a tree
	Delay      time.Duration
}

// Received is a message as a reader got it, valid during the call that shows it.
// Outside a tree, only the value is sure to be set.
type Received struct {
	Topic      string // in the server's own spelling
	Key, Value []byte
}

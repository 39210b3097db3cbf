package route

import (
	"slices"

	"github.com/fanlog/fanlog/internal/rules/selector"
)

// Batch routes many messages at once. A message costs as much as the distinct filters that
// match it, however many subscribers share them, and each subscriber is met once a batch.
//
// The zero value is ready for [Batch.Reset]. The index must have no globs or inboxes, and must not change while it is in use.
type Batch[T comparable] struct {
	// Comparisons counts the tests of a message against a filter and its conditions, and the steps of where.
	Comparisons int
	// Limit, unless zero, is the Comparisons past which Add tests no further.
	Limit int
	// Advance, unless nil, is told of the work for each subscriber and list of places, so that a caller can pause.
	Advance func(steps int)

	index  *Index[T]
	hits   []*node[T]
	groups []group[T]
	// byNode has where each node's groups are, and byTopic where a topic's are in matched.
	byNode  spans[*node[T]]
	byTopic spans[string]
	matched []int32
	repeats int // grows with each topic that byTopic has had
	last    struct {
		topic string
		span
	}
	bound lastPath[T]
	// named has the group of each subscriber that a message has named.
	named map[T]int

	audiences []Audience[T]
	overlaps  map[T]int // the audience of each subscriber that may be in several groups
	warmth    int       // keeps the compiler from dropping the reads of Warm
}

type span struct{ from, to int }

// group is the subscribers that share a filter and their vetoes, and so its messages.
type group[T comparable] struct {
	vetoes  *Selector // nil if they have none
	members []member[T]
	places  []int32
}

// Audience is subscribers that get exactly the same messages.
type Audience[T comparable] struct {
	Subscribers []T
	// Places are those of the messages, in rising order.
	Places []int32

	// It has the messages of group, and of the audience at parent unless that is -1.
	group, parent int
	// wider is the audience that has this one's messages and those of widerBy-1.
	wider, widerBy int
}

const (
	// maxRememberedTopics keeps a batch whose topics never repeat from listing them all.
	maxRememberedTopics = 4096
	// maxKeptGroups and maxKeptPlaces keep one huge batch from holding its memory for good.
	maxKeptGroups, maxKeptPlaces = 1024, 1024
	// Beyond those, groups are kept with lists of only maxKeptFew, as where each message has a subscriber of its own.
	maxKeptSmallGroups, maxKeptFew = 4096, 4
)

// Reset empties the batch, for messages to the subscribers of x.
func (b *Batch[T]) Reset(x *Index[T]) {
	for i := range b.groups {
		g := &b.groups[i]
		clear(g.members)
		*g = group[T]{members: kept(g.members, keptAt(i, maxKeptGroups)), places: kept(g.places, keptAt(i, maxKeptPlaces))}
	}
	for i := range b.audiences {
		a := &b.audiences[i]
		clear(a.Subscribers)
		*a = Audience[T]{Subscribers: kept(a.Subscribers, keptAt(i, maxKeptGroups))}
	}
	clear(b.hits[:cap(b.hits)])
	*b = Batch[T]{
		index: x, hits: b.hits, groups: kept(b.groups, maxKeptSmallGroups), audiences: kept(b.audiences, maxKeptSmallGroups),
		byNode: b.byNode.emptied(), byTopic: b.byTopic.emptied(), matched: kept(b.matched, 4*maxKeptGroups),
	}
}

func (b *Batch[T]) advance(steps int) {
	if b.Advance != nil {
		b.Advance(steps)
	}
}

// keptAt returns how long a list the group or audience at an index may keep.
func keptAt(index, most int) int {
	if index >= maxKeptGroups {
		return maxKeptFew
	}
	return most
}

func kept[T any](list []T, most int) []T {
	if cap(list) > most {
		return nil
	}
	return list[:0]
}

// spans is a map that is used again.
type spans[K comparable] struct {
	of   map[K]span
	most int // that it has held
}

// emptied replaces a map that has been far fuller, since clearing one costs as much as it has ever held.
func (s spans[K]) emptied() spans[K] {
	if s.of == nil || len(s.of) > maxRememberedTopics || (len(s.of) > 0 && 8*len(s.of) < s.most) {
		return spans[K]{of: map[K]span{}}
	}
	s.most = max(s.most, len(s.of))
	clear(s.of)
	return s
}

// extend adds an item to a list, with whatever memory an earlier one has left there.
func extend[T any](list *[]T) *T {
	*list = slices.Grow(*list, 1)[:len(*list)+1]
	return &(*list)[len(*list)-1]
}

// Add routes the message at a place, which is higher than all before it. It calls describe
// only if a subscriber has conditions.
func (b *Batch[T]) Add(place int32, topic string, describe func() selector.Message) {
	if topic != b.last.topic {
		b.last.span = b.match(topic)
		b.last.topic = topic
	}
	b.Comparisons += b.last.to - b.last.from
	matched := b.matched[b.last.from:b.last.to]
	for n, i := range matched {
		g := &b.groups[i]
		if g.vetoes != nil {
			b.addIfAdmitted(place, matched[n:], describe())
			return
		}
		g.places = append(g.places, place)
	}
}

func (b *Batch[T]) addIfAdmitted(place int32, groups []int32, m selector.Message) {
	for _, i := range groups {
		if b.Limit > 0 && b.Comparisons+m.Work > b.Limit {
			break
		}
		b.advance(1)
		if g := &b.groups[i]; g.vetoes == nil || g.vetoes.Admits(&m) {
			g.places = append(g.places, place)
		}
	}
	b.Comparisons += m.Work
}

// AddTo is like Add, for a message that names its one subscriber.
func (b *Batch[T]) AddTo(place int32, subscriber T) {
	i, known := b.named[subscriber]
	if !known {
		if b.named == nil {
			b.named = map[T]int{}
		}
		i, b.named[subscriber] = len(b.groups), len(b.groups)
		g := extend(&b.groups)
		g.members = append(g.members, member[T]{value: subscriber})
	}
	b.groups[i].addOnce(place)
}

// match lists the groups whose filters match a topic, and whose exclusions do not.
func (b *Batch[T]) match(topic string) span {
	// Topics are not worth remembering once they have been seen not to repeat.
	remembers := len(b.byTopic.of) < 256+b.repeats && len(b.byTopic.of) < maxRememberedTopics
	if b.last.topic != "" && len(b.byTopic.of) == 0 { // most batches have one topic
		b.byTopic.of[b.last.topic] = b.last.span
	}
	if known, ok := b.byTopic.of[topic]; ok {
		b.repeats += 16
		return known
	}
	found := span{from: len(b.matched)}
	if b.index.size > 0 && !IsReplyAddress(topic) {
		b.hits = b.index.trie.match(topic, b.hits[:0])
		for _, n := range b.hits {
			groups := b.groupsOf(n)
			b.Comparisons += groups.to - groups.from
			for i := groups.from; i < groups.to; i++ {
				if vetoes := b.groups[i].vetoes; vetoes == nil || !vetoes.excludes(topic) {
					b.matched = append(b.matched, int32(i))
				}
			}
		}
	}
	found.to = len(b.matched)
	if remembers && b.last.topic != "" {
		b.byTopic.of[topic] = found
	}
	return found
}

// groupsOf sorts a node's members by their vetoes.
func (b *Batch[T]) groupsOf(n *node[T]) span {
	if known, ok := b.byNode.of[n]; ok {
		return known
	}
	first, plain := len(b.groups), -1
	var byVetoes map[string]int
	for i := range n.members.len() {
		b.advance(1)
		m := n.members.at(i)
		at, known := plain, plain >= 0
		vetoes := m.selector.vetoKey()
		if vetoes != "" {
			at, known = byVetoes[vetoes]
		}
		if !known {
			at = len(b.groups)
			g := extend(&b.groups)
			switch {
			case vetoes == "":
				plain = at
			case byVetoes == nil:
				g.vetoes, byVetoes = m.selector, map[string]int{vetoes: at}
			default:
				g.vetoes, byVetoes[vetoes] = m.selector, at
			}
		}
		b.groups[at].members = append(b.groups[at].members, m)
	}
	b.byNode.of[n] = span{first, len(b.groups)}
	return span{first, len(b.groups)}
}

// Audiences returns who gets which messages, in no order, with each subscriber in one audience
// at most. It gives up, and returns false, if their places are more than limit together.
// The result is good until the next Reset.
func (b *Batch[T]) Audiences(limit int) ([]Audience[T], bool) {
	for i := range b.groups {
		if len(b.groups[i].places) > 0 {
			b.gather(i)
		}
	}
	for subscriber, i := range b.overlaps {
		b.audiences[i].Subscribers = append(b.audiences[i].Subscribers, subscriber)
		b.advance(1)
	}
	for i := range b.audiences {
		if a := &b.audiences[i]; len(a.Subscribers) > 0 {
			limit -= b.listPlaces(a)
		}
		if limit < 0 {
			return nil, false
		}
	}
	found := 0
	for i := range b.audiences {
		if len(b.audiences[i].Subscribers) > 0 {
			b.audiences[found], b.audiences[i] = b.audiences[i], b.audiences[found]
			found++
		}
	}
	return b.audiences[:found], true
}

// gather makes an audience of a group. A member that other groups have too moves on to a wider one.
func (b *Batch[T]) gather(group int) {
	own := b.newAudience(group, -1)
	for _, m := range b.groups[group].members {
		b.advance(1)
		if !b.mayOverlap(m) {
			b.audiences[own].Subscribers = append(b.audiences[own].Subscribers, m.value)
			continue
		}
		if b.overlaps == nil {
			b.overlaps = map[T]int{}
		}
		narrow, met := b.overlaps[m.value]
		if !met {
			b.overlaps[m.value] = own
			continue
		}
		if b.audiences[narrow].widerBy != group+1 {
			wider := b.newAudience(group, narrow)
			b.audiences[narrow].wider, b.audiences[narrow].widerBy = wider, group+1
		}
		b.overlaps[m.value] = b.audiences[narrow].wider
	}
}

func (b *Batch[T]) mayOverlap(m member[T]) bool {
	if len(b.groups) == 1 {
		return false
	}
	_, named := b.named[m.value]
	return named || b.bound.index != nil || len(m.selector.filters) > 1
}

func (b *Batch[T]) newAudience(group, parent int) int {
	a := extend(&b.audiences)
	a.group, a.parent = group, parent
	return len(b.audiences) - 1
}

// listPlaces sets an audience's places, and returns how many it went through.
func (b *Batch[T]) listPlaces(a *Audience[T]) int {
	a.Places = b.groups[a.group].places
	if a.parent < 0 {
		return len(a.Places)
	}
	lists, count, last := [][]int32{a.Places}, len(a.Places), a.Places[len(a.Places)-1]
	for i := a.parent; i >= 0; i = b.audiences[i].parent {
		places := b.groups[b.audiences[i].group].places
		lists, count, last = append(lists, places), count+len(places), max(last, places[len(places)-1])
	}
	a.Places = b.union(lists, count, last)
	return count
}

// union merges lists of so many places together, none of which is past last.
func (b *Batch[T]) union(lists [][]int32, count int, last int32) []int32 {
	const sparse = 32 // sorting is then cheaper than going through all places
	if count*sparse < int(last) {
		all := slices.Concat(lists...)
		slices.Sort(all)
		b.advance(count)
		return slices.Compact(all)
	}
	listed := make([]bool, last+1)
	for _, places := range lists {
		for _, at := range places {
			listed[at] = true
		}
		b.advance(1 + len(places)/sparse)
	}
	all := make([]int32, 0, min(count, len(listed)))
	for at := range listed {
		if listed[at] {
			all = append(all, int32(at))
		}
	}
	return all
}

package live

import (
	"context"
	"errors"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/route"
)

// hubPair is two hubs, of which the far one hears the source. A spec is one filter.
type hubPair struct {
	*testing.T
	source    Hub
	feed      *Feed
	interests *Interests
	link      *Link
}

func newHubPair(t *testing.T) *hubPair {
	p := &hubPair{T: t, interests: new(Hub).NewInterests(1)}
	p.feed, p.link = p.source.NewFeed("n"), p.interests.Links()[0]
	t.Cleanup(p.feed.Close)
	return p
}

func (p *hubPair) subscribe(filter string) (*Buffer, func()) {
	b := NewBuffer(2*feedBytes, nil)
	return b, p.interests.Subscribe(filter, b, "")
}

func (p *hubPair) tell() {
	update := p.link.Next()
	for _, c := range update.Changes {
		s, err := route.Compile(route.Spec{Filters: []string{string(c.Spec)}})
		if err := errors.Join(err, p.feed.Set(c.ID, s, c.Subscribers)); err != nil {
			p.Fatal(err)
		}
	}
	p.link.Confirm(update, nil)
}

func (p *hubPair) publish(topic string, value []byte) (subscribers int) {
	counts := []int{0}
	p.source.Deliver("n", []api.Record{{Topic: topic, Value: value}}, nil, counts)
	return counts[0]
}

// carry returns how many records have crossed.
func (p *hubPair) carry() (records int) {
	for {
		batch, err := p.feed.Take()
		if err != nil {
			p.Fatal(err)
		}
		p.interests.Deliver(batch)
		if len(batch.Records) == 0 {
			return records
		}
		records += len(batch.Records)
	}
}

func TestAFeedCarriesOnceOnlyWhatIsWantedAndCountsEverySubscriber(t *testing.T) {
	p := newHubPair(t)
	first, leave := p.subscribe("a/#")
	second, _ := p.subscribe("a/#")
	narrow, _ := p.subscribe("a/b")
	p.tell()
	if got := [...]int{p.publish("a/b", nil), p.publish("a/c", nil), p.publish("z", nil), p.carry()}; got != [...]int{3, 2, 0, 2} {
		t.Fatalf("the subscribers of three messages, and the records carried, are %v", got)
	}
	if first.Len() != 2 || second.Len() != 2 || narrow.Len() != 1 {
		t.Fatalf("the buffers have %d, %d and %d", first.Len(), second.Len(), narrow.Len())
	}
	leave()
	p.tell()
	if got := p.publish("a/c", nil); got != 1 {
		t.Fatalf("%d subscribers are counted after one of two has left", got)
	}
}

func TestAFullFeedCountsItsLossesOnlyForThoseWhoWantedThem(t *testing.T) {
	p := newHubPair(t)
	greedy, _ := p.subscribe("large")
	modest, _ := p.subscribe("small")
	p.tell()
	p.publish("small", nil)
	value := make([]byte, feedBytes/4)
	for range 5 {
		p.publish("large", value)
	}
	p.carry()
	if greedy.Len() != 3 || greedy.Dropped() != 2 || modest.Len() != 1 || modest.Dropped() != 0 {
		t.Fatalf("one has %d and lost %d, the other has %d and lost %d", greedy.Len(), greedy.Dropped(), modest.Len(), modest.Dropped())
	}
}

func TestABreakIsToldOnceAndSubscribersWaitForTheNextFeed(t *testing.T) {
	p, away := newHubPair(t), errors.New("away")
	over, end := context.WithCancel(t.Context())
	end()
	tolerant, _ := p.subscribe("a")
	p.interests.Subscribe("b", tolerant, "")
	strict, _ := p.subscribe("a")
	strict.FailAtBreak(away)
	if p.interests.Await(over) == nil {
		t.Fatal("the subscriptions stand before the feed has them")
	}
	p.tell()
	p.link.Break(away)
	p.link.Break(away) // a failed attempt
	if err := p.interests.Await(over); tolerant.Breaks() != 1 || tolerant.Err() != nil || !errors.Is(strict.Err(), away) || !errors.Is(err, away) {
		t.Fatalf("got %d breaks, and the errors %v, %v and %v", tolerant.Breaks(), tolerant.Err(), strict.Err(), err)
	}
	p.link.Begin()
	p.tell()
	if err := p.interests.Await(over); err != nil {
		t.Fatal(err)
	}
}

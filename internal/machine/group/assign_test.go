package group

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

// churn makes random joins, leaves and growths, and calls check after each with
// the owners from before it and the member that joined, if one did.
func churn(t *testing.T, sameTopics bool, check func(g *Group, before map[Partition]*member, joined *member)) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		sizes := map[string]int{"t0": 1 + random.IntN(12), "t1": 1 + random.IntN(12), "t2": 1 + random.IntN(3)}
		g := New("g", 0)
		for step := range 40 {
			before, id := owners(t, g), fmt.Sprint(step)
			topic := fmt.Sprint("t", random.IntN(3))
			switch choice := random.IntN(10); {
			case choice < 5 || g.Len() == 0:
				topics := map[string]int{topic: sizes[topic]}
				for _, other := range []string{"t0", "t1", "t2"} {
					if sameTopics || random.IntN(2) == 0 {
						topics[other] = sizes[other]
					}
				}
				join(g, id, topics)
			case choice < 9:
				wantError(t, g.Leave(g.members[random.IntN(g.Len())].id), nil)
			default:
				sizes[topic] += random.IntN(4)
				g.Grow(topic, sizes[topic])
			}
			check(g, before, g.byID[id])
			if t.Failed() {
				t.Fatalf("seed %d, step %d: %v", seed, step, g.Members())
			}
		}
	}
}

func owners(t *testing.T, g *Group) map[Partition]*member {
	owners := make(map[Partition]*member)
	for _, m := range g.members {
		for _, c := range m.claims {
			if owners[c.Partition] != nil || !m.subscribes(c.Topic) {
				t.Errorf("%v should not be with %s", c.Partition, m.id)
			}
			owners[c.Partition] = m
		}
	}
	return owners
}

func TestEveryPartitionHasOneOwnerAndNoneCouldBeBetterPlaced(t *testing.T) {
	churn(t, false, func(g *Group, _ map[Partition]*member, _ *member) {
		now := owners(t, g)
		for _, reader := range g.members {
			for _, topic := range reader.topics {
				for index := range g.partitions[topic] {
					owner := now[Partition{topic, index}]
					if owner == nil || len(owner.claims) > len(reader.claims)+1 {
						t.Errorf("%s/%d should be with %s", topic, index, reader.id)
					}
				}
			}
		}
	})
}

func TestAmongEqualsOnlyANewcomersShareMoves(t *testing.T) {
	churn(t, true, func(g *Group, before map[Partition]*member, joined *member) {
		now := owners(t, g)
		for p, owner := range now {
			if was := before[p]; was != nil && g.byID[was.id] != nil && owner != was && owner != joined {
				t.Errorf("%v moved from %s to %s", p, was.id, owner.id)
			}
		}
		if joined != nil && len(joined.claims) != len(now)/g.Len() {
			t.Errorf("the newcomer took %d of %d partitions", len(joined.claims), len(now))
		}
	})
}

func BenchmarkJoinAndLeaveAmong200Members(b *testing.B) {
	g := New("g", 0)
	topics := map[string]int{"t": 1024, "u": 1024}
	for i := range 200 {
		join(g, fmt.Sprint(i), topics)
	}
	for b.Loop() {
		join(g, "guest", topics)
		if err := g.Leave("guest"); err != nil {
			b.Fatal(err)
		}
	}
}

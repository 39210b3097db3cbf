package queue

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/setting"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

var onlySource = record.Source{Log: 1}

func (f *fixture) add(offset, count int, key string) {
	run := Run{Source: onlySource, Offset: record.Offset(offset), Count: int32(count), Bytes: uint32(100 * count)}
	if key != "" {
		run.Key = HashKey([]byte(key))
	}
	f.q.Add(f.now, run, 0)
}

func (f *fixture) settle(verb Verb, receipts ...api.Receipt) Unsettled {
	return f.q.Settle(f.now, &Settlement{Verb: verb, Receipts: Ranges(receipts), Failure: Failure{Error: "no"}})
}

func (f *fixture) storedBytes() (total int) {
	f.store.Save()
	for key, value := range f.state.Scan(state.QueuePages.Key(), state.QueuePages.Key()) {
		total += len(key) + len(value)
	}
	return total
}

func TestAReferenceCostsAboutThreeBytesAtWorst(t *testing.T) {
	const count = 50_000
	f, r := newFixture(t, api.QueueConfig{}), rand.New(rand.NewPCG(1, 1))
	var ends [6]record.Offset
	for range count {
		p := r.IntN(len(ends))
		f.q.Add(f.now, Run{Source: record.Source{Log: 1, Partition: uint32(p)}, Offset: ends[p], Count: 1, Bytes: uint32(100 + r.IntN(50))}, 0)
		ends[p]++
	}
	if each := float64(f.storedBytes()) / count; each > 3.5 {
		t.Errorf("a message of one of six partitions costs %.2f bytes", each)
	}
}

func TestNeighboursCostNothing(t *testing.T) {
	f := newFixture(t, api.QueueConfig{})
	for i := range 50_000 {
		f.add(i, 1, "")
	}
	if total := f.storedBytes(); total > 64 {
		t.Errorf("50,000 neighbours take %d bytes", total)
	}
}

func TestAHotKeyHoldsUpNoOther(t *testing.T) {
	const hot = 100_001
	f := newFixture(t, api.QueueConfig{Order: api.OrderKey})
	f.store.MemoryLimit = 1 << 20
	for i := range hot {
		f.add(i, 1, "hot")
		f.store.Trim()
	}
	f.add(hot, 1, "cold")
	if got, _ := f.pull(10); !slices.Equal(got, []Ref{{onlySource, 0}, {onlySource, hot}}) {
		t.Errorf("pulled %v", got)
	}
	var cursor Cursor
	f.q.Next(&cursor, States(api.StatePending), 1)
	third, _ := f.q.Next(&cursor, States(api.StatePending), 1)
	holder := f.entries(States(api.StateActive))[0]
	if ahead := f.q.AheadInLine(&third, &holder, new(Cursor)); ahead != 2 || !holder.HasKey(third.Key) || f.q.Counts().Blocked != hot-1 {
		t.Errorf("the third of its key is behind %d, first %+v, among %d blocked", ahead, holder, f.q.Counts().Blocked)
	}
}

func TestARepeatIsToldFromALostLease(t *testing.T) {
	f := newFixture(t, api.QueueConfig{})
	f.add(0, 4, "")
	_, receipts := f.pull(4)
	f.settle(Complete, receipts[0], receipts[2])
	f.settle(Release, receipts[1])
	f.restart()
	earlierEpoch := Receipt(f.q.ID(), 0, 3)
	u := f.settle(Complete, receipts[0], receipts[1], receipts[2], earlierEpoch)
	if repeated, lost := Expand(u.Repeated), Expand(u.Lost); u.Leased ||
		!slices.Equal(repeated, []api.Receipt{receipts[0], receipts[2]}) || !slices.Equal(lost, []api.Receipt{earlierEpoch, receipts[1]}) {
		t.Errorf("got %+v", u)
	}
}

func TestHistoryKeepsItsLatestEvents(t *testing.T) {
	f := newFixture(t, api.QueueConfig{MaxAttempts: api.None, Backoff: api.Backoff{Initial: api.None}})
	f.add(0, 1, "")
	for range 40 {
		_, receipts := f.pull(1)
		f.settle(Fail, receipts...)
	}
	s := f.entries(AllStates)[0].Standing()
	if last := s.History[len(s.History)-1]; s.Attempt != 40 || s.Error != "no" || len(s.History) != maxEvents || last.State != api.StatePending {
		t.Errorf("got %+v", s)
	}
}

func TestContradictionsNameBothSettings(t *testing.T) {
	for names, config := range map[string]api.QueueConfig{
		"kind filters":                {Kind: api.KindEndpoint, Filters: []string{"a", "b"}},
		"on_failure order":            {OnFailure: api.OnFailureSkip},
		"backoff.initial backoff.max": {Backoff: api.Backoff{Initial: time.Hour, Max: time.Minute}},
		"overflow max_bytes":          {Overflow: api.OverflowDropOldest, MaxBytes: api.None},
		"since filters":               {Since: time.Unix(1, 0)},
	} {
		_, err := setting.ResolveQueue(config, setting.Queue.Defaults())
		for name := range strings.FieldsSeq(names) {
			if err == nil || !strings.Contains(err.Error(), name) {
				t.Errorf("%q does not name %s", err, name)
			}
		}
	}
}

func FuzzReceipts(f *testing.F) {
	f.Add(Receipt(1, 1, 0).String(), Receipt(1, 1, math.MaxUint64).String())
	f.Fuzz(func(t *testing.T, first, second string) {
		fx := newFixture(t, api.QueueConfig{})
		fx.add(0, 3, "")
		_, issued := fx.pull(3)
		var receipts []api.Receipt
		want := map[api.Receipt]bool{}
		for _, text := range []string{first, second} {
			if r, err := api.ParseReceipt(text); err == nil {
				receipts = append(receipts, r)
				if r.String() != text {
					t.Fatalf("%q reads back as %q", text, r)
				}
				if slices.Contains(issued, r) {
					want[r] = true
				}
			}
		}
		u := fx.settle(Complete, receipts...)
		if got := fx.q.Counts().Completed; got != int64(len(want)) || len(Expand(u.Lost)) > len(receipts) {
			t.Fatalf("%v completed %d messages and lost %v", receipts, got, u.Lost)
		}
	})
}

func TestGrowingBacklogIsSavedAsItGoesAndComesBackInOrder(t *testing.T) {
	const runs, batch = 2 * maxGrowingPages * maxPageItems, 4096
	f := newFixture(t, api.QueueConfig{})
	f.store.pins = uncounted{}
	for n := range record.Offset(runs) {
		f.q.Add(f.now, Run{Source: onlySource, Offset: 2 * n, Count: 1, Bytes: 128}, 0)
	}
	if most := (maxGrowingPages + 1) * maxPageItems * int(unsafe.Sizeof(Run{})); f.store.memory > most {
		t.Errorf("the pages take %d bytes, past %d", f.store.memory, most)
	}
	for next := record.Offset(0); next < 2*runs; {
		grants, _ := f.q.Pull(f.now, 1, "worker", batch)
		if len(grants) != batch {
			t.Fatalf("at offset %d a pull got %d runs", next, len(grants))
		}
		for _, g := range grants {
			if g.Ref(0).Offset != next {
				t.Fatalf("offset %d came in place of %d", g.Ref(0).Offset, next)
			}
			next += 2
		}
	}
}

func TestQueuesShareTheirSettingsAndLoseNone(t *testing.T) {
	config := api.QueueConfig{Filters: []string{"a"}, MatchHeaders: api.HeaderMatch{"h": {"v"}}, Backoff: api.Backoff{Max: 1}}
	config.Push = api.Push{URL: "u", Secret: "s", Headers: map[string]string{"h": "v"}, Concurrency: 1, Timeout: 2}
	config.DeadLetter = api.DeadLetter{Queue: "q", Topic: "t", On: []api.DeadReason{api.DeadFailed}}
	for i, fields := 0, reflect.ValueOf(&config).Elem(); i < fields.NumField(); i++ {
		switch field := fields.Field(i); {
		case field.CanInt():
			field.SetInt(int64(i + 1))
		case field.Kind() == reflect.String:
			field.SetString(fmt.Sprint(i))
		case field.IsZero() && fields.Type().Field(i).Name != "Since":
			t.Fatalf("set %s here, and see that a queue keeps it", fields.Type().Field(i).Name)
		}
	}
	store := newFixture(t, api.QueueConfig{}).store
	a, b := store.Open(2, config), store.Open(3, config)
	if !reflect.DeepEqual(a.Whole(), config) || a.Config != b.Config {
		t.Errorf("got %+v at %p and %p, want one copy of %+v", a.Whole(), a.Config, b.Config, config)
	}
}

package log

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// peers are replicas in memory.
type peers struct {
	stores map[string]*fixture
	away   atomic.Bool
}

func (p *peers) Others() []string { return slices.Sorted(maps.Keys(p.stores)) }

func (p *peers) Fetch(_ context.Context, node string, r Range) (io.ReadCloser, error) {
	if p.away.Load() {
		return nil, errors.New("it is away")
	}
	var sent bytes.Buffer
	err := p.stores[node].SendRange(&sent, r)
	return io.NopCloser(&sent), err
}

// mending is a store with two replicas. Each has 100 blocks of 4 records.
type mending struct {
	*fixture
	peers
	b, c *fixture
	// pinned are the offsets that are referred to, once retention has passed all.
	pinned []record.Offset
}

func testMending(t *testing.T, name string, test func(*testing.T, *mending)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			m := &mending{}
			m.fixture = newFixture(t, disk.NewSim(1), Options{Replicas: &m.peers, SegmentBytes: 1 << 20, CacheBytes: 1})
			m.b = newFixture(t, disk.NewMemory(), Options{SegmentBytes: 1 << 20, CacheBytes: 1})
			m.c = newFixture(t, disk.NewMemory(), Options{SegmentBytes: 1 << 20, CacheBytes: 1})
			m.stores = map[string]*fixture{"b": m.b, "c": m.c}
			for _, f := range []*fixture{m.fixture, m.b, m.c} {
				f.fill(100, 4, 1000)
				f.checkpoint()
			}
			test(t, m)
		})
	})
}

// start opens the store again, with a mender that runs until stop.
func (m *mending) start() (stop func()) {
	m.reopen()
	ctx, cancel := context.WithCancel(context.Background())
	go m.RunMender(ctx, func(r *Rebuild) error {
		r.Seal()
		if err := m.tryCheckpoint(nil); err != nil {
			return err
		}
		for _, o := range m.pinned {
			r.Mark(orders, o, 1)
		}
		return r.Run()
	})
	stop = func() {
		cancel()
		synctest.Wait()
	}
	m.t.Cleanup(stop)
	return stop
}

// pass lets retention pass all that comes before an offset.
func (m *mending) pass(start record.Offset, pinned ...record.Offset) {
	m.pinned = pinned
	for _, f := range []*fixture{m.fixture, m.b, m.c} {
		for _, o := range pinned {
			f.Partition(orders).Pin(o, 1)
		}
		f.Partition(orders).SetStart(start)
		f.checkpoint()
	}
}

func (m *mending) rewrite(fixtures ...*fixture) {
	for _, f := range fixtures {
		f.Tidy(true)
		f.checkpoint()
		rewrites := f.Sparse()
		for _, o := range m.pinned {
			rewrites.Mark(orders, o, 1)
		}
		f.check(rewrites[0].Run())
		f.checkpoint()
	}
}

func (f *fixture) flipValue(offsets ...record.Offset) {
	f.edit(firstSegment+logSuffix, func(data []byte) []byte {
		for _, o := range offsets {
			data[bytes.Index(data, valueOf(o, 0))] ^= 1
		}
		return data
	})
	f.reopen()
}

func (f *fixture) scrub() Damage {
	for _, err := range f.Scrub() {
		f.check(err)
	}
	synctest.Wait()
	return f.Damage()
}

func TestDamageIsMendedInPlace(t *testing.T) {
	const name = firstSegment + logSuffix
	for harm, change := range map[string]func([]byte) []byte{
		"a body":      func(b []byte) []byte { b[len(b)/2+100] ^= 1; return b },
		"a header":    func(b []byte) []byte { b[4] ^= 1; return b },
		"many blocks": func(b []byte) []byte { clear(b[50_000:200_000]); return b },
		"cut short":   func(b []byte) []byte { return b[:len(b)/3] },
		"missing":     nil,
	} {
		testMending(t, harm, func(t *testing.T, m *mending) {
			sound := m.contents(name)
			if change == nil {
				m.check(disk.RemoveAll(m.disk, rootFolder))
			} else {
				m.edit(name, change)
			}
			m.start()
			m.wantReadable(m.Partition(orders), 0, 400)
			if got := m.scrub(); got.Found == 0 || got.Mended != got.Found || len(got.Left) > 0 {
				t.Errorf("the damage is %+v", got)
			}
			if !bytes.Equal(m.contents(name), sound) {
				t.Error("the file is not as it was")
			}
		})
	}
}

func TestEachBlockComesFromTheReplicaThatHasIt(t *testing.T) {
	testMending(t, "", func(_ *testing.T, m *mending) {
		m.b.flipValue(10)
		m.c.flipValue(300)
		m.edit(firstSegment+logSuffix, func([]byte) []byte { return nil })
		m.start()
		m.wantReadable(m.Partition(orders), 0, 400)
	})
}

func TestARecordWaitsWhileAReplicaIsAway(t *testing.T) {
	testMending(t, "", func(t *testing.T, m *mending) {
		m.flipValue(10)
		m.away.Store(true)
		m.start()
		if err := readOne(m.Partition(orders), 10); !errors.Is(err, ErrMending) || !errors.Is(err, api.ErrUnavailable) || errors.Is(err, api.ErrDamaged) {
			t.Fatalf("the read gives %v", err)
		}
		m.away.Store(false)
		time.Sleep(2 * longestPause)
		if got := m.Damage(); got.Mended != 1 {
			t.Errorf("with no reader, the damage stays %+v", got)
		}
		m.wantReadable(m.Partition(orders), 0, 400)
	})
}

func TestOnlyWhatNoReplicaHasIsLost(t *testing.T) {
	testMending(t, "", func(t *testing.T, m *mending) {
		m.b.flipValue(200)
		m.c.flipValue(200)
		m.edit(firstSegment+logSuffix, func(b []byte) []byte { return b[:1000] })
		m.start()
		p := m.Partition(orders)
		synctest.Wait()
		m.wantReadable(p, 0, 200)
		m.wantReadable(p, 204, 400)
		if damage, ok := errors.AsType[*DamageError](readOne(p, 201)); !ok || damage.From != 200 || damage.To != 204 {
			t.Errorf("the read gives %v", readOne(p, 201))
		}
	})
}

func TestSegmentsOfAnotherLayoutAreRebuilt(t *testing.T) {
	for name, rewrite := range map[string]func(m *mending){
		"this one is rewritten":    func(m *mending) { m.rewrite(m.fixture) },
		"the others are rewritten": func(m *mending) { m.rewrite(m.b, m.c) },
		"all are rewritten":        func(m *mending) { m.rewrite(m.fixture, m.b, m.c) },
	} {
		testMending(t, name, func(t *testing.T, m *mending) {
			m.pass(400, 5, 41, 42, 399)
			rewrite(m)
			m.flipValue(41)
			m.edit(firstSegment+logSuffix, func(b []byte) []byte { b[4] ^= 1; return b })
			// The second start finds the new file, and a checkpoint that knows only the old.
			for range 2 {
				stop := m.start()
				for _, o := range m.pinned {
					m.wantReadable(m.Partition(orders), o, o+1)
				}
				if got := m.scrub(); len(got.Left) > 0 {
					t.Errorf("the damage is %+v", got)
				}
				stop()
			}
		})
	}
}

func TestDamageThatNobodyNeedsIsDropped(t *testing.T) {
	testMending(t, "", func(t *testing.T, m *mending) {
		m.pass(400, 5)
		m.rewrite(m.b, m.c)
		m.fill(1, 4, 10) // so that the segment is not spent
		m.checkpoint()
		m.flipValue(100)
		for range 2 {
			stop := m.start()
			if got := m.scrub(); len(got.Left) > 0 {
				t.Errorf("the damage is %+v", got)
			}
			m.wantReadable(m.Partition(orders), 5, 6)
			m.wantReadable(m.Partition(orders), 400, 404)
			stop()
		}
	})
}

func TestALoanSendsAReplicasBlockForADamagedOne(t *testing.T) {
	testMending(t, "", func(t *testing.T, m *mending) {
		sound := m.contents(firstSegment + logSuffix)
		m.flipValue(10)
		m.start()
		loan, err := m.Lend(m.state)
		m.check(err)
		var sent bytes.Buffer
		m.check(loan.Send(t.Context(), &sent))
		synctest.Wait()
		if !bytes.Equal(sent.Bytes(), sound) || !bytes.Equal(m.contents(firstSegment+logSuffix), sound) {
			t.Error("what was sent, or the file, is not whole")
		}
	})
}

func TestAScrubFindsDamageAndLeavesTheCacheAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, disk.NewMemory(), Options{})
		f.fill(300, 1, 10_000)
		f.checkpoint()
		f.flipValue(7, 299)
		for range 2 {
			got := f.scrub()
			if got.Found != 2 || len(got.Left) != 2 || got.Left[1].From != 299 || !errors.Is(f.MendAll(t.Context()), api.ErrDamaged) {
				t.Errorf("the damage is %+v", got)
			}
		}
		if f.cache.bytes != 0 {
			t.Errorf("the cache holds %d bytes", f.cache.bytes)
		}
	})
}

package state

import (
	"testing"
)

const benchQueues = 100_000

// benchStore returns a store on a real file, with one page in main for each queue.
func benchStore(b *testing.B) *Store {
	backend, err := OpenBolt(statePath(b))
	must(b, err)
	s := openStore(b, backend)
	for queue := range benchQueues {
		s.Put(pageKey(queue, 0), make([]byte, 200))
	}
	settle(b, s)
	b.ReportAllocs()
	return s
}

func scattered(i int) int { return i * 7919 % benchQueues }

// The time is that of Freeze and Commit, with their share of merges.
func BenchmarkCheckpointOf100000ScatteredKeys(b *testing.B) {
	s := benchStore(b)
	for b.Loop() {
		b.StopTimer()
		for i := range benchQueues {
			s.Put(pageKey(scattered(i), 1), make([]byte, 30))
		}
		b.StartTimer()
		must(b, s.Freeze().Commit())
	}
}

func BenchmarkKey(b *testing.B) {
	s, value := benchStore(b), make([]byte, 30)
	for _, op := range []struct {
		name string
		run  func(queue uint64)
	}{
		{"Get", func(q uint64) { s.Get(QueuePages.Key().Uint64(q).Uint64(0)) }},
		{"GetMiss", func(q uint64) { s.Get(QueuePages.Key().Uint64(q).Text("absent")) }},
		{"Seek", func(q uint64) { s.Seek(nil, QueuePages.Key().Uint64(q)) }},
		{"Put", func(q uint64) { s.Put(QueuePages.Key().Uint64(q).Uint64(1), value) }},
	} {
		b.Run(op.name, func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				op.run(uint64(scattered(i)))
			}
		})
	}
}

func BenchmarkTakeFromFrontAndPutAtBack(b *testing.B) {
	s := benchStore(b)
	for i := 0; b.Loop(); i++ {
		key, value, _ := s.Seek(nil, QueuePages.Key())
		s.Delete(key)
		s.Put(pageKey(benchQueues+i, 0), value)
	}
}

package endurance

import (
	"cmp"
	"context"
	"flag"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/client"
	"github.com/fanlog/fanlog/server"
)

var soak = flag.Duration("soak", 0, "how long to soak: 6m or more")

const (
	mib = 1 << 20
	// shortestSoak leaves its first third for caches and buffers to fill.
	shortestSoak = 6 * time.Minute
	samples      = 60
	// diskAllowance is for the journal, and for the segments being filled and those just spent.
	diskAllowance = 256 * mib
	// maxFiles is the logs' cache of 128, which the backlog fills in minutes, and the rest.
	maxFiles = 128 + 32
)

// sample is the state of the process and its data folder at one moment.
type sample struct{ heap, goroutines, files, disk, backlog int64 }

func TestSoakKeepsResourcesFlatAndDiskInStepWithTheBacklog(t *testing.T) {
	if *soak == 0 {
		t.Skip("give -soak 10m to run it")
	}
	if *soak < shortestSoak {
		t.Fatalf("-soak %v is too short to tell a leak from a cache that fills: give at least %v", *soak, shortestSoak)
	}
	data := t.TempDir()
	s, err := server.Start(t.Context(), server.Config{
		Data: data, HTTP: server.Off, RESP: "0", MQTT: server.Off, Kafka: server.Off,
		Topics: []server.Topic{{Name: "orders", Config: api.TopicConfig{RetentionBytes: 2 * mib}}},
		Queues: []server.Queue{
			{Name: "worked", Config: api.QueueConfig{Filters: []string{"#"}}},
			{Name: "abandoned", Config: api.QueueConfig{Filters: []string{"+/rare"}}},
		},
	})
	must(t, err)
	defer s.Close()
	stalled := stallSubscribers(t, s)
	defer runTraffic(t, s.RESPAddr())()

	var taken []sample
	t.Log("   time  heap MiB  goroutines  files  disk MiB  backlog MiB")
	start, ticks := time.Now(), time.Tick(*soak/samples)
	for len(taken) < samples && !t.Failed() {
		<-ticks
		now := takeSample(t, s.Broker(), data)
		taken = append(taken, now)
		t.Logf("%7v  %8.1f  %10d  %5d  %8.1f  %11.1f", time.Since(start).Round(time.Second),
			float64(now.heap)/mib, now.goroutines, now.files, float64(now.disk)/mib, float64(now.backlog)/mib)
	}
	if t.Failed() {
		return
	}
	judge(t, taken[samples/3:2*samples/3], taken[2*samples/3:])
	worked := queueInfo(t, s.Broker(), "worked").Counts
	t.Logf("%d messages published, %d completed, %d dropped for a stalled subscriber", worked.TotalReceived, worked.TotalCompleted, stalled.Dropped())
	if stalled.Dropped() == 0 || worked.TotalCompleted < worked.TotalReceived*99/100 {
		t.Error("the stalled subscriber should have lost messages, and the consumer should have kept up")
	}
}

// judge compares the middle third of the samples with the last. Each measure
// saws up and down with checkpoints, so it goes by their medians.
func judge(t *testing.T, middle, last []sample) {
	median := func(samples []sample, of func(sample) int64) int64 {
		sorted := slices.SortedFunc(slices.Values(samples), func(a, b sample) int { return cmp.Compare(of(a), of(b)) })
		return of(sorted[len(sorted)/2])
	}
	for _, measure := range []struct {
		name  string
		slack int64
		of    func(sample) int64
	}{
		{"the heap", 8 * mib, func(s sample) int64 { return s.heap }},
		{"the number of goroutines", 4, func(s sample) int64 { return s.goroutines }},
		{"disk use beyond twice the backlog", 64 * mib, func(s sample) int64 { return s.disk - 2*s.backlog }},
	} {
		if before, after := median(middle, measure.of), median(last, measure.of); after > before+measure.slack {
			t.Errorf("%s has grown from %d to %d", measure.name, before, after)
		}
	}
	for _, s := range slices.Concat(middle, last) {
		if s.disk > 2*s.backlog+diskAllowance {
			t.Errorf("a backlog of %d bytes takes %d on disk", s.backlog, s.disk)
		}
		if s.files > maxFiles {
			t.Errorf("%d files are open", s.files)
		}
	}
}

// stallSubscribers leaves one subscriber on a socket, and one in the process,
// neither of which ever reads.
func stallSubscribers(t *testing.T, s *server.Server) api.Subscription {
	conn, err := net.Dial("tcp", s.RESPAddr())
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	_, err = conn.Write([]byte("PSUBSCRIBE *\r\n"))
	must(t, err)
	subscription, err := s.Broker().Subscribe(t.Context(), api.SubscribeConfig{Filters: []string{"#"}})
	must(t, err)
	return subscription
}

// runTraffic publishes and completes 2,000 messages of 1 KiB a second, of which
// the abandoned queue gets one in twenty.
func runTraffic(t *testing.T, address string) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	b, err := client.Dial(ctx, address)
	must(t, err)
	worked, err := b.Queue(ctx, "worked")
	must(t, err)
	batch := make([]api.Message, 40)
	for i := range batch {
		topic := []string{"orders", "jobs"}[i%2] + []string{"/rare", "/common"}[min(i/2, 1)]
		batch[i] = api.Message{Topic: topic, Value: make([]byte, 1<<10)}
	}
	var clients sync.WaitGroup
	clients.Go(func() {
		if err := worked.Consume(ctx, func(context.Context, api.Delivery) error { return nil }); err != nil {
			t.Error(err)
		}
	})
	clients.Go(func() {
		for ticks := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-ticks {
			if _, err := b.PublishBatch(ctx, batch); err != nil && ctx.Err() == nil {
				t.Error(err)
				return
			}
		}
	})
	return func() {
		cancel()
		clients.Wait()
		b.Close()
	}
}

func takeSample(t *testing.T, b api.Broker, data string) sample {
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	files, err := os.ReadDir("/dev/fd")
	if err != nil {
		t.Skipf("this system does not list open files: %v", err)
	}
	s := sample{heap: int64(memory.HeapAlloc), goroutines: int64(runtime.NumGoroutine()), files: int64(len(files))}
	s.backlog = queueInfo(t, b, "abandoned").PinnedBytes + queueInfo(t, b, "worked").PinnedBytes
	// A file that the broker removes meanwhile takes no room, so errors are passed over.
	must(t, filepath.WalkDir(data, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(path); err == nil {
			s.disk += info.Size()
		}
		return nil
	}))
	return s
}

func queueInfo(t *testing.T, b api.Broker, name string) api.QueueInfo {
	q, err := b.Queue(t.Context(), name)
	must(t, err)
	info, err := q.Info(t.Context())
	must(t, err)
	return info
}

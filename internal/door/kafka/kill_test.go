package kafka

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

// childVariable makes the test program a broker on that data folder.
const childVariable = "FANLOG_TEST_KAFKA_DATA"

// serveAsChild takes over a listener, so that the address outlives each process.
// It prints a line each time that the broker has stored more, which tells when
// a producer is in full flow, and ends with its parent.
func serveAsChild(dir string) {
	ctx, b := context.Background(), must(broker.Open(broker.Options{Dir: dir, CheckpointBytes: 64 << 10}))
	topic := must(b.Namespace("").EnsureTopic(ctx, "orders", api.TopicConfig{Partitions: 3}))
	go func() { ok(New(b, Options{}).Serve(must(net.FileListener(os.NewFile(3, "listener"))))) }()
	go func() {
		for {
			must(topic.Read(ctx, api.ReadOptions{Offset: api.Latest, Wait: time.Hour}))
			fmt.Println()
		}
	}()
	must(io.Copy(io.Discard, os.Stdin))
	os.Exit(0)
}

// Each producer numbers its records from 0 until ctx ends, and returns how many
// there are once all are acknowledged. Only their pauses after an error are shortened.
var endlessProducers = map[string]func(ctx context.Context, d *door) int{
	"franz-go": func(ctx context.Context, d *door) (n int) {
		c := d.franz(kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }), kgo.MetadataMinAge(10*time.Millisecond), kgo.ProducerLinger(0))
		var failed atomic.Int64
		for ; ctx.Err() == nil; n++ {
			number := []byte(strconv.Itoa(n))
			c.Produce(d.ctx, &kgo.Record{Topic: "orders", Key: number, Value: number}, func(_ *kgo.Record, err error) {
				if err != nil && failed.Add(1) == 1 {
					d.t.Error(err)
				}
			})
			pace(n)
		}
		ok(c.Flush(d.ctx))
		return n
	},
	"kcat": func(ctx context.Context, d *door) (n int) {
		cmd := d.kcat(d.ctx, "-P", "-E", "-t", "orders", "-K:", "-X", "enable.idempotence=true", "-X", "linger.ms=0",
			"-X", "reconnect.backoff.ms=10", "-X", "reconnect.backoff.max.ms=10", "-X", "retry.backoff.ms=10", "-X", "topic.metadata.refresh.interval.ms=100")
		in := must(cmd.StdinPipe())
		ok(cmd.Start())
		for ; ctx.Err() == nil; n++ {
			must(fmt.Fprintf(in, "%d:%[1]d\n", n))
			pace(n)
		}
		ok(in.Close())
		ok(cmd.Wait())
		return n
	},
}

// pace keeps a producer from queueing up much while the broker is down.
func pace(n int) {
	if n%20 == 0 {
		time.Sleep(time.Millisecond)
	}
}

func TestIdempotentProducerStoresEachRecordOnceThroughKills(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a process cannot inherit a listener here")
	}
	t.Parallel()
	for name, produce := range endlessProducers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l, dir := must(net.Listen("tcp", "127.0.0.1:0")), t.TempDir()
			defer l.Close()
			ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
			defer cancel()
			d := &door{t: t, ctx: ctx, addr: l.Addr().String()}
			producing, enough := context.WithCancel(ctx)
			stopChildren := d.background(func(ctx context.Context) {
				defer enough()
				const kills = 8
				for life := 0; ctx.Err() == nil; life++ {
					stores := 3 + life
					if life == kills {
						enough()
						stores = -1
					}
					runChild(ctx, l, dir, stores)
				}
			})
			sent := produce(producing, d)
			stopChildren()
			expectEachOnceInOrder(t, dir, sent)
		})
	}
}

// runChild kills a broker with SIGKILL once it has stored so many times, or ctx ends.
func runChild(ctx context.Context, l net.Listener, dir string, stores int) {
	cmd, listener := exec.CommandContext(ctx, must(os.Executable())), must(l.(*net.TCPListener).File())
	defer listener.Close()
	cmd.Env, cmd.ExtraFiles, cmd.Stderr = []string{childVariable + "=" + dir}, []*os.File{listener}, os.Stderr
	must(cmd.StdinPipe())
	lines := bufio.NewScanner(must(cmd.StdoutPipe()))
	if cmd.Start() != nil {
		return
	}
	for stores != 0 && lines.Scan() {
		stores--
	}
	_ = cmd.Process.Kill() // ctx may have been first
	_ = cmd.Wait()
}

func expectEachOnceInOrder(t *testing.T, dir string, sent int) {
	b := must(broker.Open(broker.Options{Dir: dir}))
	defer b.Close()
	topic, seen := must(b.Namespace("").Topic(t.Context(), "orders")), map[int]bool{}
	for partition := range 3 {
		for last, o := -1, (api.ReadOptions{Partition: partition, Limit: api.MaxPull}); ; {
			page := must(topic.Read(t.Context(), o))
			o.Offset = page.NextOffset
			if len(page.Messages) == 0 {
				break
			}
			for _, r := range page.Messages {
				n := must(strconv.Atoi(string(r.Value)))
				if n <= last || seen[n] {
					t.Fatalf("partition %d has record %d after %d", partition, n, last)
				}
				last, seen[n] = n, true
			}
		}
	}
	if len(seen) != sent || sent == 0 {
		t.Errorf("%d records are stored, of %d", len(seen), sent)
	}
}

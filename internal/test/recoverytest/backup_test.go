package recoverytest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/shard/repair"
)

func backUp(core *broker.Broker) string {
	var backup strings.Builder
	ok(core.Backup(ctx, &backup))
	return backup.String()
}

func restore(t *testing.T, backup string) (dir string, err error) {
	file := filepath.Join(files{"monday.backup": backup}.write(t), "monday.backup")
	dir = filepath.Join(t.TempDir(), "data")
	_, err = datadir.Restore(ctx, file, dir, nil)
	return dir, err
}

func TestRestoreHasAllPausedAndUsesNoIDOrReceiptAgain(t *testing.T) {
	s := newShop(t)
	whole := s.exhaust(t, s.files.write(t))
	core := open(s.files.write(t))
	backup := backUp(core)
	// The original goes on, and so does each copy, from the same point.
	for range 3 {
		b := core.Namespace("")
		q := must(b.Queue(ctx, "all"))
		ok(q.Resume(ctx))
		values, receipts, ends := len(s.values), len(s.receipts), maps.Clone(s.ends)
		s.publish(b, "jobs/later", 1)
		s.pull(q, 1)
		if len(s.values) != values+1 || len(s.receipts) != receipts+1 {
			t.Error("an id or a receipt is used again")
		}
		s.ends = ends
		ok(core.Close())

		dir := must(restore(t, backup))
		wantSound(t, dir)
		if !reflect.DeepEqual(s.exhaust(t, readFiles(dir).write(t)), whole) {
			t.Error("the copy holds other messages than the original")
		}
		core = open(dir)
		for _, info := range must(core.Namespace("").Queues(ctx, api.Page{})) {
			if !info.Paused {
				t.Errorf("queue %s is not paused", info.Name)
			}
		}
	}
	ok(core.Close())
}

func TestBackupUnderLoadHoldsAllThatWasAcknowledged(t *testing.T) {
	core := must(broker.Open(broker.Options{Dir: t.TempDir(), SegmentBytes: 64 << 10, CheckpointBytes: 32 << 10}))
	defer core.Close()
	b := core.Namespace("")
	must(b.CreateQueue(ctx, "kept", api.QueueConfig{Filters: []string{"kept"}}))
	worked := must(b.CreateQueue(ctx, "worked", api.QueueConfig{Filters: []string{"#"}, KeepCompleted: api.None}))

	var acknowledged atomic.Int64
	var load sync.WaitGroup
	running, stop := context.WithCancel(ctx)
	progress := make(chan struct{})
	load.Go(func() { ok(worked.Consume(running, func(context.Context, api.Delivery) error { return nil })) })
	load.Go(func() {
		for n := 0; running.Err() == nil; n++ {
			must(b.PublishBatch(ctx, []api.Message{{Topic: "kept", Value: fmt.Append(nil, n)}, {Topic: "passing", Value: make([]byte, 4<<10)}}))
			if acknowledged.Add(1)%50 == 0 {
				select {
				case progress <- struct{}{}:
				default:
				}
			}
		}
	})
	backups := map[int64]string{}
	for range 3 {
		<-progress
		before := acknowledged.Load()
		backups[before] = backUp(core)
	}
	stop()
	load.Wait()

	for before, backup := range backups {
		dir := must(restore(t, backup))
		wantSound(t, dir)
		copied := open(dir)
		kept := drain(must(copied.Namespace("").Queue(ctx, "kept")))
		ok(copied.Close())
		for n, d := range kept {
			if string(d.Value) != fmt.Sprint(n) {
				t.Fatalf("message %d reads %q", n, d.Value)
			}
		}
		if int64(len(kept)) < before {
			t.Errorf("%d were acknowledged, and the backup has %d", before, len(kept))
		}
	}
}

func TestStalledBackupHoldsUpNothingButItsOwnSegments(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		core := open(dir)
		defer core.Close()
		b, s := core.Namespace(""), &shop{values: map[api.ID]string{}, ends: map[int]int64{}, receipts: map[api.Receipt]bool{}}
		must(b.CreateTopic(ctx, "orders", api.TopicConfig{Retention: api.None}))
		q := must(b.CreateQueue(ctx, "all", api.QueueConfig{Filters: []string{"jobs"}, KeepCompleted: api.None}))
		segments := func() int { return len(must(filepath.Glob(filepath.Join(dir, "logs/*/*/*.log")))) }
		s.publish(b, "orders", 9)
		s.publish(b, "jobs", 100)

		r, w := io.Pipe()
		go func() { w.CloseWithError(core.Backup(ctx, w)) }()
		synctest.Wait()
		lent := segments()
		// Were it not for the backup, one segment would be rewritten and all others deleted.
		ok(b.DeleteTopic(ctx, "orders", api.DeleteTopicOptions{}))
		s.publish(b, "jobs", 100)
		ok(q.Complete(ctx, s.pull(q, 200)[1:]...))
		time.Sleep(20 * time.Second)
		if got := segments(); got != lent {
			t.Errorf("%d segments are kept, and the backup needs %d", got, lent)
		}

		backup := string(must(io.ReadAll(r)))
		time.Sleep(5 * time.Second)
		if got := segments(); got != 1 {
			t.Errorf("%d segments are kept after the backup, for one message", got)
		}
		if report := must(repair.Check(ctx, must(restore(t, backup)), repair.Options{})); report.Messages != 109 {
			t.Errorf("the backup has %d messages", report.Messages)
		}
	})
}

func TestBadBackupIsRefusedByNameAndLeavesNothing(t *testing.T) {
	core := open(newShop(t).files.write(t))
	defer core.Close()
	backup := backUp(core)
	bad := []string{"", "PK\x03\x04 an archive of something else", backup + "\n"}
	for at := 1; at < len(backup); at += 1 + at/3 {
		bad = append(bad, backup[:at], backup[:len(backup)-at], flip(backup, at, 1), flip(backup, len(backup)-at, 0x80))
	}
	for _, backup := range bad {
		dir, err := restore(t, backup)
		if _, absent := os.Stat(dir); err == nil || !strings.Contains(err.Error(), "monday.backup") || absent == nil {
			t.Fatalf("a bad backup of %d bytes gives %v, and its folder %v", len(backup), err, absent)
		}
	}
}

func TestRestoreOverwritesNothingAndUndoesItselfWhenStopped(t *testing.T) {
	s := newShop(t)
	core := open(s.files.write(t))
	defer core.Close()
	file := filepath.Join(files{"b": backUp(core)}.write(t), "b")
	used := s.files.write(t)
	if _, err := datadir.Restore(ctx, file, used, nil); !errors.Is(err, api.ErrExists) || !maps.Equal(readFiles(used), s.files) {
		t.Errorf("restoring over data gives %v", err)
	}

	empty := t.TempDir()
	stopping, stop := context.WithCancel(ctx)
	defer stop()
	_, err := datadir.Restore(stopping, file, empty, func(done, total int64) {
		if done > total*9/10 {
			stop()
		}
	})
	if left := must(os.ReadDir(empty)); !errors.Is(err, context.Canceled) || len(left) > 0 {
		t.Errorf("a restore that is stopped gives %v, and leaves %v", err, left)
	}
}

func TestBackupOfADamagedBlockFails(t *testing.T) {
	s := newShop(t)
	const segment = "logs/orders@2/0/00000000000000000000.log"
	s.files[segment] = flip(s.files[segment], 50, 1)
	core := open(s.files.write(t))
	defer core.Close()
	if err := core.Backup(ctx, new(bytes.Buffer)); !errors.Is(err, api.ErrDamaged) || !strings.Contains(err.Error(), filepath.FromSlash(segment)) {
		t.Errorf("got %v", err)
	}
}

package shard

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// Options configure a shard. It needs Dir, Memory or Disk; all else has a default.
type Options struct {
	// Dir is the data folder. Memory keeps everything in memory instead.
	Dir    string
	Memory bool
	// Sync, unless zero, answers before syncing, and syncs at this interval.
	Sync time.Duration
	// MinFree is the free space below which publishes are refused (256 MiB). It may be [api.None].
	MinFree int64
	// MemoryBytes, unless zero, is the memory that the process has. Below 1 GiB, the caches are smaller.
	MemoryBytes int64
	// Budget, unless nil, is shared with other shards, and takes the place of MemoryBytes.
	Budget *Budget
	// SessionCap, unless zero, is the longest that an MQTT session outlives its connection.
	SessionCap time.Duration
	// Slice is zero unless the shard is one of a wide namespace.
	Slice slice.Slice
	// Configured, unless nil, holds the timers back until it is closed.
	Configured <-chan struct{}
	// Replicas are where a cluster's node fetches the blocks that are damaged in its own logs.
	Replicas log.Replicas
	Logger   *slog.Logger
	Testing

	// detaching opens a folder alone although it is that of a cluster's node.
	detaching bool
}

// Testing lets tests reach quickly what takes a real broker long.
type Testing struct {
	// Disk stands in for the data folder, and State, unless nil, for its state file.
	Disk  disk.Disk
	State state.Backend
	// Format is the newest that the shard runs, as if it were an older release.
	Format format.Version
	// Clock stands in for the wall clock.
	Clock func() time.Time
	// SegmentBytes is the size of the journal's and the logs' files, and CheckpointBytes
	// how much journal calls for a checkpoint.
	SegmentBytes, CheckpointBytes int64
	// PublishWeight multiplies the steps that a publish is expected to take, so that a small one makes a long entry.
	PublishWeight int
	// Pace is called before each step of each job, with no lock held. By blocking there, a
	// simulator decides how they interleave.
	Pace func(Job)
}

// Job is work that a broker does of its own accord.
type Job int

// The jobs.
const (
	Janitor Job = iota
	Checkpointer
	Backfiller
	Compactor
	Courier
	JobCount
)

func (o Options) withDefaults() Options {
	o.MinFree = max(cmp.Or(o.MinFree, 256<<20), 0)
	o.Format = cmp.Or(o.Format, format.Newest)
	o.CheckpointBytes = cmp.Or(o.CheckpointBytes, 64<<20)
	o.PublishWeight = cmp.Or(o.PublishWeight, 1)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	if o.Budget == nil {
		o.Budget = NewBudget(o.MemoryBytes)
	}
	return o
}

// Folder returns the data folder, which it makes if need be. Every file of a shard or a
// node is opened through it.
func (o Options) Folder() (disk.Disk, error) {
	switch {
	case o.Disk != nil:
		return o.Disk, nil
	case o.Memory:
		return disk.NewMemory(), nil
	}
	d, err := disk.NewOS(o.Dir)
	if err != nil {
		return nil, fmt.Errorf("cannot use %s as the data folder: %w", o.Dir, err)
	}
	return d, nil
}

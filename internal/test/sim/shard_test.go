package sim

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/storage/disk"
)

func TestACutAtEveryStepOfCreatingAndDeletingAShard(t *testing.T) {
	for step, finished := 1, false; !finished && !t.Failed(); step++ {
		for _, left := range []func(*disk.Sim) *disk.Sim{(*disk.Sim).Restart, (*disk.Sim).Reboot} {
			synctest.Test(t, func(t *testing.T) { finished = cutShardsLife(t, step, left) })
		}
	}
}

// cutShardsLife cuts the power at a step, and reports whether all was done before it.
func cutShardsLife(t *testing.T, step int, left func(*disk.Sim) *disk.Sim) (finished bool) {
	ctx, d := t.Context(), disk.NewSim(uint64(step))
	open := func() *broker.Broker {
		b, err := broker.Open(broker.Options{Disk: d, MinFree: 64 << 10})
		if err != nil {
			t.Fatalf("after a cut at step %d: %v", step, err)
		}
		return b
	}
	fill := func(n api.Broker) error {
		_, err := n.EnsureQueue(ctx, "q", api.QueueConfig{})
		if err == nil {
			_, err = n.Publish(ctx, api.Message{Queue: "q"})
		}
		return err
	}
	b := open()
	n := b.Namespace("acme")
	d.CutAfter(step)
	created := n.CreateNamespace(ctx, "acme", api.Placement{Shards: 1}) == nil
	filled := created && fill(n) == nil
	deleting := filled && d.Step() == nil
	deleted := deleting && n.DeleteNamespace(ctx, "acme") == nil
	finished = d.Step() == nil
	d.Cut()
	b.Close()

	d = left(d)
	b = open()
	defer b.Close()
	n = b.Namespace("acme")
	info, err := n.NamespaceInfo(ctx, "acme")
	exists := err == nil
	folders, listErr := disk.Names(d, datadir.ShardsDir)
	queues, queuesErr := n.Queues(ctx, api.Page{})
	switch {
	case listErr != nil || queuesErr != nil || (!exists && !errors.Is(err, api.ErrNotFound)):
		t.Fatalf("after a cut at step %d: %v", step, errors.Join(err, listErr, queuesErr))
	case (exists && deleted) || (!exists && created && !deleting):
		t.Fatalf("after a cut at step %d it exists: %v; created: %v, deleted: %v", step, exists, created, deleted)
	case (exists && (info.Shards != 1 || !slices.Equal(folders, []string{"1"}))) || (!exists && len(folders) > 0):
		t.Fatalf("after a cut at step %d it is %+v, and the folders are %q", step, info, folders)
	case exists && filled && (len(queues) != 1 || queues[0].Counts.Pending != 1):
		t.Fatalf("after a cut at step %d its queues are %+v", step, queues)
	case !exists:
		err = n.CreateNamespace(ctx, "acme", api.Placement{Shards: 1})
	}
	if err := errors.Join(err, fill(n)); err != nil {
		t.Fatalf("after a cut at step %d it cannot be used: %v", step, err)
	}
	return finished
}

package machine_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// node is a machine with its storage, all in memory.
type node struct {
	t       *testing.T
	disk    disk.Disk
	backend state.Backend

	state   *state.Store
	logs    *log.Store
	machine *machine.Machine
}

func newNode(t *testing.T) *node {
	n := &node{t: t, disk: disk.NewMemory(), backend: state.NewMemory(nil)}
	n.open()
	t.Cleanup(n.close)
	return n
}

func (n *node) open() {
	n.state = must(state.Open(n.backend))
	n.machine = must(machine.New(n.state, new(sync.Mutex)))
	n.logs = must(log.Open(n.disk, n.state, log.Options{}))
	check(n.t, n.machine.Load(n.logs))
}

func (n *node) close() {
	check(n.t, n.logs.Close())
	check(n.t, n.state.Close())
}

// reload takes a checkpoint, and makes a new machine of it.
func (n *node) reload() {
	n.machine.Save()
	logs := must(n.logs.Freeze(n.state))
	check(n.t, logs.Sync())
	check(n.t, n.state.Freeze().Commit())
	check(n.t, logs.Committed())
	n.close()
	n.open()
	// Loading touches every queue. An empty entry takes that effect, as a start would.
	check(n.t, n.machine.Apply(machine.Entry{Index: n.machine.Applied()}, new(machine.Effects)))
}

// apply takes the next entry as the journal stores it.
func (n *node) apply(data []byte) *machine.Effects {
	entry := must(machine.DecodeEntry(n.machine.Applied()+1, slices.Clone(data)))
	effects := new(machine.Effects)
	check(n.t, n.machine.Apply(entry, effects))
	check(n.t, n.logs.Ripe().Write())
	return effects
}

// dump returns all durable state, apart from how it lies in files.
func (n *node) dump() map[string]string {
	frozen := n.machine.Freeze()
	defer frozen.State.Close()
	all := map[string]string{}
	for key, value := range frozen.State.Scan(nil, nil) {
		if table := state.Table(key[0]); table != state.Partitions && table != state.Segments {
			all[string(key)] = string(value)
		}
	}
	for _, p := range frozen.Partitions {
		all[fmt.Sprint("partition ", p.Source)] = fmt.Sprint(p)
	}
	return all
}

// isNotCounters leaves out the key with the last entry's index and time, which every entry changes.
func isNotCounters(key string) bool { return key != string(state.Meta.Key()) }

// read returns a stored message.
func (n *node) read(ref queue.Ref) (r record.Record) {
	block := must(n.logs.Partition(ref.Source).Read(ref.Offset))
	block.Record(block.Find(ref.Offset), &r)
	return r
}

// nameOf returns what scripts call a stored message, which is its value.
func (n *node) nameOf(ref queue.Ref) string { return string(n.read(ref).Value) }

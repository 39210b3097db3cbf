package broker

import (
	"errors"
	"fmt"
	"io"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/disk"
	"github.com/fanlog/fanlog/internal/log"
	"github.com/fanlog/fanlog/internal/queue"
)

// Integrity is what the checks of the stored data have found.
type Integrity struct {
	log.Damage
	// Scrubs counts the whole passes over the logs.
	Scrubs int64
	// Comparisons counts those of a replica's digests with the others', by their result.
	Comparisons [ComparisonCount]int64
}

// Integrity reads no file, and checks no access.
func (b *Broker) Integrity() Integrity {
	i := Integrity{Damage: b.logs.Damage(), Scrubs: b.scrubbed.Load()}
	if b.replica != nil {
		for result := range ComparisonCount {
			i.Comparisons[result] = b.replica.comparisons[result].Load()
		}
	}
	return i
}

// DamageConcerns has one concern if any block is known to be damaged, and else none.
func (b *Broker) DamageConcerns() []api.Concern {
	left := b.logs.Damage().Left
	if len(left) == 0 {
		return nil
	}
	c := api.Concern{Kind: api.ConcernDamage}
	for _, d := range left {
		c.Messages += int64(d.To - d.From)
	}
	first := left[0]
	c.Detail = fmt.Sprintf("offsets %d to %d are damaged in %s", first.From, first.To-1, first.File)
	if len(left) > 1 {
		c.Detail += fmt.Sprintf(", and more in %d other places", len(left)-1)
	}
	if first.Obstacle != nil {
		c.Detail += fmt.Sprintf("; they wait for a copy from another node: %v", first.Obstacle)
	} else {
		c.Detail += `; there is no whole copy: restore a backup, or run "fanlog check --repair"`
	}
	return []api.Concern{c}
}

// SendRange writes the blocks that another node's [log.Replicas] ask for.
func (r *Replica) SendRange(to io.Writer, blocks log.Range) error {
	return r.Broker().logs.SendRange(to, blocks)
}

// replicas returns nil for a broker that runs alone, as one does before it founds a cluster.
func (b *Broker) replicas() log.Replicas {
	if b.replica == nil {
		return nil
	}
	return b.options.Replicas
}

func (b *Broker) runMender() { b.logs.RunMender(b.running, b.rebuild) }

// rebuild finds what is needed of a segment in a fresh checkpoint, as a [reclaimer] does.
func (b *Broker) rebuild(r *log.Rebuild) error {
	b.keeping.Lock()
	defer b.keeping.Unlock()
	b.mu.Lock()
	r.Seal()
	b.mu.Unlock()
	if err := b.checkpoint(); err != nil {
		if !errors.Is(err, disk.ErrFull) {
			b.fail(err)
		}
		return err
	}
	saved := b.state.Snapshot()
	err := queue.References(saved, r.Mark)
	saved.Close()
	if err != nil {
		return err
	}
	defer nudge(b.wakeCheckpointer) // to save the new length
	return r.Run()
}

// isUnreadable reports whether an error is that of a damaged message, for good or for now.
func isUnreadable(err error) bool {
	return errors.Is(err, api.ErrDamaged) || errors.Is(err, log.ErrMending)
}

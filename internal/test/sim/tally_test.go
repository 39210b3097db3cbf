package sim

import (
	"fmt"
	"strings"

	"github.com/fanlog/fanlog/internal/storage/disk"
)

// event is something that runs must come across to be worth anything.
type event int

const (
	powerCut event = iota
	kill
	cutInRecovery
	cutInCheckpoint
	cutInRewrite
	failedSync
	fullDisk
	unknownOutcome
	checkpointSaved
	rewriteDone
	repeatedBatch
	servedWaiter
	schemaViolation
	forbiddenPublish
	dueWill
	sharedDelivery
	deadLetterSeen
	movedMessage
	cutInErrand
	eventCount
)

var eventNames = [eventCount]string{
	"power cuts", "kills", "cuts in recovery", "cuts in a checkpoint", "cuts in a rewrite",
	"failed syncs", "refusals by a full disk", "unknown outcomes", "checkpoints", "rewrites", "repeated batches",
	"waiting pulls served", "schema violations", "forbidden publishes", "wills", "shared deliveries",
	"sightings of dead letters", "moved messages", "cuts in an errand",
}

// tally counts events.
type tally [eventCount]int

func (t *tally) add(other tally) {
	for e, n := range other {
		t[e] += n
	}
}

func (t tally) String() string {
	var parts []string
	for e, n := range t {
		parts = append(parts, fmt.Sprint(n, " ", eventNames[e]))
	}
	return strings.Join(parts, ", ")
}

// watchedDisk tells rewrites by the name of their drafts.
type watchedDisk struct {
	*disk.Sim
	s *simulation
}

func (d watchedDisk) Create(name string) (disk.File, error) {
	if s := d.s; strings.HasSuffix(name, ".rewrite") {
		// Rewrites are too few and too short for chance to hit them.
		s.rewriting = true
		if s.script == nil && s.oneIn(3) {
			d.CutAfter(1 + s.IntN(12))
		}
	}
	return d.Sim.Create(name)
}

func (d watchedDisk) Rename(from, to string) error {
	if strings.HasSuffix(from, ".rewrite") {
		d.s.tally[rewriteDone]++
	}
	return d.Sim.Rename(from, to)
}

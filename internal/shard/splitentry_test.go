package shard

import (
	"slices"
	"testing"

	"github.com/fanlog/fanlog/internal/machine"
)

func TestAPublishPassesAllButAFewStepsOfLongJobs(t *testing.T) {
	var sweeps []*Call
	for range 100 {
		sweeps = append(sweeps, newCall(&machine.SweepOp{}))
	}
	publish := newCall(&machine.PublishOp{})
	calls, rest := splitEntry(append(slices.Clone(sweeps), publish))
	if !slices.Equal(calls, append(sweeps[:4:4], publish)) || !slices.Equal(rest, sweeps[4:]) {
		t.Errorf("the entry has %d calls, and %d are left", len(calls), len(rest))
	}
}

func TestNoStepPassesAnEarlierPublish(t *testing.T) {
	waiting := []*Call{{bytes: maxEntryBytes}, {bytes: 1}, newCall(&machine.SweepOp{})}
	if calls, rest := splitEntry(slices.Clone(waiting)); !slices.Equal(calls, waiting[:1]) || !slices.Equal(rest, waiting[1:]) {
		t.Errorf("the entry has %d calls, and %d are left", len(calls), len(rest))
	}
}

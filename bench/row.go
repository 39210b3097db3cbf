package main

import (
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/fanlog/fanlog/bench/contestant"
)

// A row is one piece of work. Its first entry is compared with each of the others.
type row struct {
	name, title string
	unit        unit
	entries     []entry
}

// A target says how many times better than an entry the row's first must be, and
// should be. Either may be 0, for none.
type target struct{ floor, goal float64 }

// aim gives a target to the entries of those contestants.
func aim(entries []entry, t target, contestants ...*contestant.Contestant) []entry {
	for i := range entries {
		if slices.Contains(contestants, entries[i].contestant) {
			entries[i].target = t
		}
	}
	return entries
}

// within sets the most that the first entry's figure should be.
func within(limit float64, entries []entry) []entry {
	entries[0].limit = limit
	return entries
}

// An entry is one contestant's part in a row.
type entry struct {
	contestant *contestant.Contestant
	// variant tells apart the entries of one contestant.
	variant string
	// workload is saved with each run, so that those of another are not counted.
	workload string
	// durability, if set, holds here in place of the contestant's.
	durability string
	// hosted runs fanlog where its heap can be read.
	hosted bool
	// syncDelay is added to each of the server's syncs.
	syncDelay time.Duration
	measure   measure
	target
	// limit, unless 0, is the most that this entry's own figure should be.
	limit float64
	// memoryLimit, unless 0, is the same for the server's peak resident memory.
	memoryLimit float64
}

// A measure does one run, on a fresh server unless its contestant is a library.
type measure func(context.Context, *trial) (result, error)

func (e entry) label() string {
	return strings.TrimSuffix(e.contestant.Name+", "+e.variant, ", ")
}

// durable are the contestants that store messages.
var durable = []*contestant.Contestant{
	contestant.Fanlog, contestant.RedisFsync, contestant.Redis, contestant.JetStreamFsync, contestant.JetStream,
	contestant.RabbitQuorum, contestant.RabbitClassic,
}

// each gives every contestant the same measure.
func each(m measure, contestants ...*contestant.Contestant) []entry {
	var entries []entry
	for _, c := range contestants {
		entries = append(entries, entry{contestant: c, measure: m})
	}
	return entries
}

// tenfold measures fanlog at ten times a size, and then at that size.
func tenfold(size int64, goal float64, what string, at func(size int64) measure) []entry {
	return []entry{
		{contestant: contestant.Fanlog, variant: count(10*size) + " " + what, measure: at(10 * size)},
		{contestant: contestant.Fanlog, variant: count(size) + " " + what, measure: at(size), target: target{goal: goal}},
	}
}

func allRows(s settings) []row {
	return slices.Concat(
		publishRows(), latencyRows(), queueRows(), wideRows(), amqpRows(), jobRows(), slowDiskRows(), fanOutRows(s), bystanderRows(s), tenantRows(),
		liveRows(), mqttRows(s), filterRows(s), inProcessRows(),
		restartRows(s), heapRows(s), backlogRows(s), topicRows(s), keyOrderRows(), selectorRows(), fairRows(), pushRows(), unusedRows(), bulkRows(s), kafkaRows(s), accessRows(), redisBenchmarkRows(),
		sparseRows(s), valueRows(), waitingRows(s), churnRows(s), quietRows(s),
	)
}

// size scales a row's fixed number, to a whole number of batches.
func (s settings) size(full int64) int64 {
	return max(int64(float64(full)*s.scale)/batchSize, 1) * batchSize
}

// scaled scales a number that is not one of whole batches.
func (s settings) scaled(full int) int { return max(int(float64(full)*s.scale), 1) }

// chooseRows returns the rows that the flags name, with the entries that they name.
func chooseRows(s settings) ([]row, error) {
	rows, err := choose("-rows", s.rows, allRows(s), func(r row) string { return r.name })
	if err != nil {
		return nil, err
	}
	contestants, err := choose("-contestants", s.contestants, contestant.All, func(c *contestant.Contestant) string { return c.Name })
	if err != nil {
		return nil, err
	}
	rows = keepEntries(rows, func(e entry) bool { return slices.Contains(contestants, e.contestant) })
	if len(rows) == 0 {
		return nil, fmt.Errorf("-contestants %q has no part in -rows %q: see -list", s.contestants, s.rows)
	}
	return rows, nil
}

func choose[T any](flag, patterns string, all []T, nameOf func(T) string) ([]T, error) {
	var names []string
	for _, item := range all {
		names = append(names, nameOf(item))
	}
	chosen := make(map[string]bool)
	for pattern := range strings.SplitSeq(patterns, ",") {
		found := false
		for _, name := range names {
			if ok, _ := path.Match(strings.TrimSpace(pattern), name); ok {
				chosen[name], found = true, true
			}
		}
		if !found {
			return nil, fmt.Errorf("%s: %q matches none of %s", flag, pattern, strings.Join(names, ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !chosen[nameOf(item)] }), nil
}

// keepEntries drops the other entries, and the rows that are left with none.
func keepEntries(rows []row, keep func(entry) bool) []row {
	for i := range rows {
		rows[i].entries = slices.DeleteFunc(rows[i].entries, func(e entry) bool { return !keep(e) })
	}
	return slices.DeleteFunc(rows, func(r row) bool { return len(r.entries) == 0 })
}

func listRows(out io.Writer, rows []row) error {
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, r := range rows {
		var names []string
		for _, e := range r.entries {
			names = append(names, e.contestant.Name)
		}
		fmt.Fprintf(columns, "%s\t%s\t%s\n", r.name, r.title, strings.Join(slices.Compact(names), ","))
	}
	return columns.Flush()
}

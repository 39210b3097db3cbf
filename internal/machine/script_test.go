package machine_test

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/storage/journal"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// TestScripts runs the files in testdata, which are the machine's specification. Each step of
// one is a command and, under "----", what must come of it:
//
//	publish at=5s        an entry with one operation; at= sets the clock, which then stays
//	orders/eu a          the operation's messages: a topic, and a value that also names the message
//
//	entry                an entry with several, whose messages are indented
//	pull jobs
//	pause-queue jobs
//
//	show-queue jobs      a view of the state
//
// Under "----" come each operation's result or refusal, and then the entry's effects, with arrows.
// A pull calls the first delivery of a message a, the second a', and so on, and settlements use
// those names. The place log/0@3 is offset 3 of partition 0 of the topic log.
//
// The commands are the keys of [operations] and [views]. After a change of behaviour, run with
// -rewrite and read the diff.
//
// Every script also checks that:
//   - a machine which is saved and loaded again after each entry gives the same output and state;
//   - a machine which replays the journal, and is never saved or read meanwhile, ends in that state;
//   - a refused entry changes nothing, or else its output says so.
func TestScripts(t *testing.T) {
	var entries [][]byte
	ran := 0
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		entries = append(entries, runScript(t, path)...)
		ran++
	})
	files, err := os.ReadDir("testdata")
	check(t, err)
	if ran < len(files) { // some have failed, or -run has left them out
		return
	}
	missing, err := machine.KindsMissingFrom(entries)
	check(t, err)
	if len(missing) > 0 {
		t.Errorf("no script has an operation of the kinds %v: see machine.OpKind", missing)
	}
}

// runScript returns the script's journal.
func runScript(t *testing.T, path string) [][]byte {
	steady, reloaded := newDriver(t), newDriver(t)
	datadriven.RunTest(t, path, func(t *testing.T, step *datadriven.TestData) string {
		output := steady.run(step)
		if other := reloaded.run(step); other != output {
			step.Fatalf(t, "a machine that was reloaded says\n%s\nand one that was not says\n%s", other, output)
		}
		reloaded.reload()
		if keys := differences(steady.dump(), reloaded.dump()); keys != nil {
			step.Fatalf(t, "a machine that was reloaded differs in %q", keys)
		}
		return output
	})
	replica := newNode(t)
	for _, data := range steady.journal {
		replica.apply(data)
	}
	if keys := differences(steady.dump(), replica.dump()); keys != nil {
		t.Errorf("a machine that replayed the journal differs in %q", keys)
	}
	return steady.journal
}

// driver runs a script on one machine, and remembers what the machine's callers would.
type driver struct {
	*node
	now     record.Time
	journal [][]byte
	output  strings.Builder

	// These two keep what has been deleted, as does a caller that is late.
	queues map[string]queue.ID
	topics map[string]record.LogID

	receipts    map[delivery]receipt
	sweeps      map[string]queue.Sweep            // the unfinished one of each queue
	producers   map[string]uint64                 // Kafka's, by the script's names for them
	connections map[string][]machine.ConnectionID // of each MQTT client, oldest first
	wills       map[string]machine.DueWill        // that a connect has been told to publish first
	controls    map[string]machine.Control        // that the script has noted
	definitions map[string][]byte                 // likewise
}

func newDriver(t *testing.T) *driver {
	return &driver{
		node: newNode(t), now: origin,
		queues: map[string]queue.ID{}, topics: map[string]record.LogID{},
		receipts: map[delivery]receipt{}, sweeps: map[string]queue.Sweep{}, producers: map[string]uint64{},
		connections: map[string][]machine.ConnectionID{}, wills: map[string]machine.DueWill{}, controls: map[string]machine.Control{},
		definitions: map[string][]byte{},
	}
}

// origin is when each script starts. Scripts give times as durations since then.
var origin = record.TimeOf(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))

func clock(t record.Time) time.Duration { return record.Between(origin, t) }

func (d *driver) run(step *datadriven.TestData) string {
	d.output.Reset()
	c := newCommand(d.t, step)
	if c.has("at") {
		d.now = origin.Add(c.duration("at"))
	}
	switch view, isView := views[c.name]; {
	case isView:
		view(d, c)
	case c.name == "entry":
		d.propose(machine.Link{Chain: uint64(c.number("chain")), Number: uint64(c.number("number"))}, c.lines)
	default:
		d.propose(machine.Link{}, []*command{c})
	}
	c.checkAllRead()
	return cmp.Or(d.output.String(), "ok\n")
}

// propose applies an entry with an operation for each command.
func (d *driver) propose(link machine.Link, commands []*command) {
	entry := machine.Entry{Index: journal.Index(len(d.journal) + 1), Time: d.now, Link: link}
	for _, c := range commands {
		build, known := operations[c.name]
		if !known {
			c.fatalf("there is no such command")
		}
		op := build(d, c)
		if needs := machine.Needs(op); needs > d.machine.Catalog().Format() {
			d.printf("held back: it needs format %d", needs)
			return
		}
		entry.Ops = append(entry.Ops, op)
	}
	data, _ := entry.Encode(nil)
	d.journal = append(d.journal, data)

	before := d.dump()
	effects := d.apply(data)
	refused := 0
	for i, c := range commands {
		if len(commands) > 1 {
			d.printf("> %s", c.name)
		}
		if err := effects.Results[i].Err; err != nil {
			d.printf("refused: %s", refusal(err))
			refused++
		}
		if c.report != nil && (effects.Results[i].Err == nil || c.reportsRefusal) {
			c.report(&effects.Results[i])
		}
	}
	if refused == len(commands) && slices.ContainsFunc(differences(before, d.dump()), isNotCounters) {
		d.printf("the state has changed all the same")
	}
	d.printEffects(effects)
	d.learnNames()
}

// learnNames notes the ids of the queues and topics that exist now.
func (d *driver) learnNames() {
	for _, name := range d.machine.Catalog().Namespaces() {
		for _, q := range must(d.machine.Catalog().Namespace(name).Queues(everything)) {
			d.queues[q.Name()] = q.ID()
		}
	}
	for topic := range d.machine.Catalog().Topics {
		d.topics[topic.Name()] = topic.ID()
	}
}

func (d *driver) printf(format string, args ...any) { fmt.Fprintf(&d.output, format+"\n", args...) }

// printLines leaves out the middle of a long list.
func (d *driver) printLines(lines []string) {
	if len(lines) > 12 {
		lines = []string{lines[0], fmt.Sprintf("... %d more ...", len(lines)-2), lines[len(lines)-1]}
	}
	for _, line := range lines {
		d.printf("%s", line)
	}
}

// differences returns the keys at which two dumps differ.
func differences(a, b map[string]string) (keys []string) {
	both := maps.Clone(a)
	maps.Copy(both, b)
	for _, key := range slices.Sorted(maps.Keys(both)) {
		inA, hasA := a[key]
		inB, hasB := b[key]
		if inA != inB || hasA != hasB {
			keys = append(keys, key)
		}
	}
	return keys
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must is for calls that fail only if a script names something that does not exist.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

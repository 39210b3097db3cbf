package frozen

import (
	"archive/zip"
	"context"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/shard/repair"
)

// A sample is a folder with one broker's data, three times over, and what that
// broker itself answered before any of it was read back.
//
// It is written and read in bubbles of package synctest, whose clock always
// starts at the same moment, so nothing in it grows old.
const (
	killedFile  = "killed.zip"   // a checkpoint, and a journal with every kind of operation
	stoppedFile = "stopped.zip"  // after a clean stop
	backupFile  = "whole.backup" // taken at the same moment
	clientsFile = "clients.json" // what its clients hold
	answersFile = "answers.txt"  // a question, a tab and its answer in JSON, on each line
)

var writeSample = flag.String("write-sample", "", "write a sample of today's format to this folder")

var ctx = context.Background()

func options(dir string) broker.Options {
	return broker.Options{Dir: dir, SegmentBytes: 4 << 10, MinFree: api.None, DedupWindow: time.Hour}
}

func TestWriteSample(t *testing.T) {
	if *writeSample == "" {
		t.Skip("needs -write-sample")
	}
	write(t, *writeSample)
}

func TestASampleOfTodaysFormatWouldOpenWhole(t *testing.T) {
	sample := t.TempDir()
	write(t, sample)
	openEach(t, sample)
}

func write(t *testing.T, sample string) {
	synctest.Test(t, func(t *testing.T) {
		at := func(name string) string { return filepath.Join(sample, name) }
		ok(os.MkdirAll(sample, 0o755))
		s := tellStory(t)
		defer s.core.Close()
		defer s.allowCheckpoints()
		if missing := must(machine.KindsMissingFrom(s.journals())); missing != nil {
			t.Fatalf("the journal lacks the operations of kinds %v: add them to the story", missing)
		}
		pack(s.dir, at(killedFile))
		s.allowCheckpoints()
		backUp(s.core, at(backupFile))

		stopped := unpack(t, at(killedFile))
		ok(must(broker.Open(options(stopped))).Close())
		pack(stopped, at(stoppedFile))

		writeLines(at(clientsFile), []string{string(must(json.MarshalIndent(s.clients, "", "\t")))})
		ok(must(s.Queue(ctx, "classic")).Leave(ctx, "channel")) // as each start makes it, since its delivery is held
		writeLines(at(answersFile), question(s.core, s.clients))
	})
}

func TestEverySampleOpensWhole(t *testing.T) {
	samples := must(filepath.Glob("testdata/format*"))
	if len(samples) == 0 {
		t.Fatal("there is no sample")
	}
	for _, sample := range samples {
		t.Run(filepath.Base(sample), func(t *testing.T) { openEach(t, sample) })
	}
}

func openEach(t *testing.T, sample string) {
	for _, name := range []string{killedFile, stoppedFile, backupFile} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { openWhole(t, sample, name) })
		})
	}
}

func openWhole(t *testing.T, sample, name string) {
	var held clients
	ok(json.Unmarshal(must(os.ReadFile(filepath.Join(sample, clientsFile))), &held))
	time.Sleep(time.Until(held.Now))

	dir := t.TempDir()
	if name == backupFile {
		must(datadir.Restore(ctx, filepath.Join(sample, name), dir, nil))
	} else {
		dir = unpack(t, filepath.Join(sample, name))
	}
	if report, err := repair.Check(ctx, dir, repair.Options{}); err != nil {
		t.Fatalf("%v: %q", err, report.Damage)
	} else if name == killedFile && report.Entries == 0 {
		t.Fatal("the journal has nothing to replay")
	}
	core := must(broker.Open(options(dir)))
	defer func() { ok(core.Close()) }()
	if name == backupFile {
		resumeQueues(core)
	}

	got, want := question(core, held), readLines(filepath.Join(sample, answersFile))
	if filepath.Base(sample) == "format1" {
		liftSessionDefaults(want)
	} else if name == backupFile { // whose wide namespace takes a moment to resume
		for i := range got {
			got[i] = ageInSeconds.ReplaceAllString(got[i], "${1}000000000,")
		}
	}
	for i := range min(len(got), len(want)) {
		if filepath.Base(sample) == "format1" { // whose roles could join any shared subscription without saying so
			want[i] = strings.Replace(want[i], `"Groups":["g-*"]`, `"Groups":["g-*","$share/*"],"QueueLimits":true`, 1)
		}
		if !covers(parseAnswer(got[i]), parseAnswer(allowForDowntime(got[i], want[i]))) {
			t.Errorf("line %d of %s:\n got %s\nwant %s", i+1, answersFile, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Errorf("got %d answers, want %d", len(got), len(want))
	}
}

var ageInSeconds = regexp.MustCompile(`("OldestPendingAge":\d+)\d{9},`)

func parseAnswer(line string) any {
	question, text, _ := strings.Cut(line, "\t")
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var answer any
	ok(decoder.Decode(&answer))
	return []any{question, answer}
}

// covers is equality, except that an object may have gained fields.
func covers(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		got, same := got.(map[string]any)
		for name := range want {
			same = same && covers(got[name], want[name])
		}
		return same
	case []any:
		got, same := got.([]any)
		same = same && len(got) == len(want)
		for i := range want {
			same = same && covers(got[i], want[i])
		}
		return same
	}
	return reflect.DeepEqual(got, want)
}

// resumeQueues undoes what a restore does on purpose.
func resumeQueues(core *broker.Broker) {
	for _, name := range must(core.Namespace("").Namespaces(ctx)) {
		b := core.Namespace(name)
		for _, info := range must(b.Queues(ctx, api.Page{})) {
			if info.Name != "paused" {
				ok(must(b.Queue(ctx, info.Name)).Resume(ctx))
			}
		}
	}
}

func backUp(core *broker.Broker, path string) {
	file := must(os.Create(path))
	ok(core.Backup(ctx, file))
	ok(file.Close())
}

func pack(dir, path string) {
	file := must(os.Create(path))
	archive := zip.NewWriter(file)
	ok(archive.AddFS(os.DirFS(dir)))
	ok(archive.Close())
	ok(file.Close())
}

func unpack(t *testing.T, path string) (dir string) {
	archive, dir := must(zip.OpenReader(path)), t.TempDir()
	defer archive.Close()
	ok(os.CopyFS(dir, archive))
	return dir
}

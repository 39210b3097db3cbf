package main

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/bench/contestant"
)

func TestMain(m *testing.M) {
	contestant.ServeIfHost()
	os.Exit(m.Run())
}

func brief(t *testing.T) settings {
	return settings{rows: "*", contestants: "fanlog,fanlog-amqp*,fanlog-mqtt,fanlog-cluster,fanlog-wide-3,fanlog-index,fanlog-work", duration: 50 * time.Millisecond, passes: 1, scale: 0.001, dir: t.TempDir()}
}

func TestEveryRowMeasuresFanlogAndLeavesNothingBehind(t *testing.T) {
	s := brief(t)
	var table bytes.Buffer
	if err := run(t.Context(), s, &table, t.Output()); err != nil {
		t.Error(err)
	}
	for _, r := range allRows(s) {
		if !strings.Contains(table.String(), r.title+" | fanlog") {
			t.Errorf("the table lacks the row %s:\n%s", r.name, &table)
		}
	}
	if strings.Contains(table.String(), "| skipped |") && os.Getenv("CI") == "true" {
		t.Errorf("a row lacks its program:\n%s", &table)
	}
	if left, err := os.ReadDir(s.dir); err != nil || len(left) > 0 {
		t.Errorf("left behind %v (%v)", left, err)
	}
}

func TestStreamsAndAsynqCarryMixedTraffic(t *testing.T) {
	s := brief(t)
	s.rows, s.contestants = "queues-1,jobs", "redis-fsync,asynq"
	var table bytes.Buffer
	if err := run(t.Context(), s, &table, t.Output()); err != nil {
		t.Error(err)
	}
	if !strings.Contains(table.String(), "| asynq |") && os.Getenv("CI") == "true" {
		t.Errorf("a peer lacks its program:\n%s", &table)
	}
}

func TestSeveralCommandsFillOnePage(t *testing.T) {
	s := brief(t)
	s.contestants, s.results, s.page = "*", filepath.Join(t.TempDir(), "results"), filepath.Join(t.TempDir(), "page.md")
	if err := os.WriteFile(s.page, []byte("before\n"+startMarker+"stale\n"+endMarker+"after\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, command := range []struct {
		rows   string
		passes int
	}{{"match,match-memory", 1}, {"match", 3}, {"match", 2}, {"*", 0}} {
		s.rows, s.passes = command.rows, command.passes
		if err := run(t.Context(), s, t.Output(), t.Output()); err != nil {
			t.Fatal(err)
		}
	}
	page, _ := os.ReadFile(s.page)
	want := regexp.MustCompile("(?s)^before\n.*`match`[^\n]*\\| 3 \\|.*`match-memory`[^\n]*\\| 1 \\|.*\nafter\n$")
	if !want.Match(page) || bytes.Contains(page, []byte("stale")) {
		t.Errorf("the page is:\n%s", page)
	}
	s.duration *= 2
	if err := run(t.Context(), s, t.Output(), t.Output()); err == nil || !strings.Contains(err.Error(), "another file") {
		t.Errorf("runs of another length were mixed in: %v", err)
	}
}

func TestProfileIsWrittenForEachRun(t *testing.T) {
	s := brief(t)
	s.rows, s.passes, s.profiles = "queues-1", 2, t.TempDir()
	if err := run(t.Context(), s, t.Output(), t.Output()); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"queues-1-1.prof", "queues-1-2.prof", "queues-1-1-client.prof"} {
		if profile, err := os.ReadFile(filepath.Join(s.profiles, name)); len(profile) == 0 {
			t.Errorf("%s is empty (%v)", name, err)
		}
	}
}

func TestMissingPeerIsSkippedWithAMessage(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	s := brief(t)
	s.contestants = "redis"
	var log bytes.Buffer
	if err := run(t.Context(), s, t.Output(), &log); err != nil || !strings.Contains(log.String(), "skipping redis: not installed") {
		t.Errorf("got %v, and the log %q", err, &log)
	}
}

func TestUnknownRowIsRefusedWithTheKnownOnes(t *testing.T) {
	s := brief(t)
	s.rows = "live-*, pubish"
	if _, err := chooseRows(s); err == nil || !strings.Contains(err.Error(), "publish-batch") {
		t.Errorf("got %v", err)
	}
}

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fanlog/fanlog/bench/contestant"
)

// A match runs rows.
type match struct {
	settings
	log      io.Writer
	workDir  string
	programs map[*contestant.Contestant]contestant.Program
	logbook  *logbook
}

func newMatch(s settings, log io.Writer) (*match, error) {
	if s.profiles != "" {
		if err := os.MkdirAll(s.profiles, 0o750); err != nil {
			return nil, fmt.Errorf("-profile: %w", err)
		}
	}
	book, err := openLogbook(s)
	if err != nil {
		return nil, fmt.Errorf("-results: %w", err)
	}
	dir, err := filepath.Abs(s.dir)
	if err == nil {
		dir, err = os.MkdirTemp(dir, "data-")
	}
	if err != nil {
		return nil, fmt.Errorf("-dir must be a folder that can be written to: %w", err)
	}
	return &match{s, log, dir, make(map[*contestant.Contestant]contestant.Program), book}, nil
}

func (m *match) close() error { return os.RemoveAll(m.workDir) }

// enlist finds the programs that the rows need, and leaves out those that are missing.
func (m *match) enlist(ctx context.Context, rows []row) ([]row, error) {
	for _, c := range contestant.All {
		needs := func(r row) bool {
			return slices.ContainsFunc(r.entries, func(e entry) bool { return e.contestant == c })
		}
		if m.passes == 0 || !slices.ContainsFunc(rows, needs) {
			continue
		}
		program, err := c.Locate(ctx, m.workDir)
		switch {
		case errors.Is(err, contestant.ErrMissing):
			fmt.Fprintf(m.log, "skipping %s: %v\n", c.Name, err)
		case err != nil:
			return nil, err
		default:
			m.programs[c] = program
		}
	}
	return keepEntries(rows, func(e entry) bool { return m.programs[e.contestant] != contestant.Program{} }), nil
}

// play runs the passes that a row's entries still lack. They take turns, so that
// a noisy minute falls on all of them.
func (m *match) play(ctx context.Context, r row) []score {
	scores := m.logbook.scores(r)
	for pass := 1; pass <= m.passes; pass++ {
		for i, e := range r.entries {
			s := &scores[i]
			if s.err != nil || len(s.results) >= pass || ctx.Err() != nil {
				continue
			}
			start := time.Now()
			got, err := m.runOnce(ctx, e, m.profilePath(r, e, pass))
			outcome := r.unit.format(got.figure)
			if err == nil {
				s.add(got)
				err = m.logbook.add(m.describe(r, e, got))
			}
			s.err = err
			if err != nil {
				outcome = err.Error()
			}
			fmt.Fprintf(m.log, "%s, pass %d, %s: %s (took %.0f s)\n", r.name, pass, e.label(), outcome, time.Since(start).Seconds())
		}
	}
	return scores
}

func (m *match) describe(r row, e entry, got result) savedRun {
	return savedRun{
		Row: r.name, Contestant: e.contestant.Name, Variant: e.variant, Workload: e.workload,
		Figure: got.figure, CPU: got.cpu, Note: got.note, Limit: got.limit, Memory: got.memory,
		Version: m.programs[e.contestant].Version, Machine: describeMachine(m.workDir), Duration: m.duration.String(), Scale: m.scale,
	}
}

func (m *match) profilePath(r row, e entry, pass int) string {
	if m.profiles == "" || !e.contestant.CanBeHosted() {
		return ""
	}
	words := strings.Fields(fmt.Sprintf("%s %s %d", r.name, e.variant, pass))
	return filepath.Join(m.profiles, strings.Join(words, "-"))
}

func (m *match) runOnce(ctx context.Context, e entry, profile string) (_ result, err error) {
	t := &trial{duration: m.duration, disk: contestant.Disk{Dir: m.workDir, SyncDelay: e.syncDelay}, profile: profile}
	switch {
	case e.contestant.IsLibrary():
		return e.measure(ctx, t)
	case e.hosted || profile != "":
		t.server, err = e.contestant.StartHosted(ctx, t.disk)
	default:
		t.server, err = e.contestant.Start(ctx, m.programs[e.contestant], t.disk)
	}
	if err != nil {
		return result{}, err
	}
	defer contestant.SettleDisks()
	defer func() { err = errors.Join(err, t.close()) }()
	got, err := e.measure(ctx, t)
	if err != nil {
		return result{}, t.server.Explain(err)
	}
	return got, nil
}

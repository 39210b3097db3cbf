package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// A logbook holds the runs that have succeeded. In its file each is a line of
// JSON, added at once, so that several commands can share the work and an
// interrupted one loses only the run that was under way.
type logbook struct {
	path string // "" for none
	runs []savedRun
}

type savedRun struct {
	Row        string  `json:"row"`
	Contestant string  `json:"contestant"`
	Variant    string  `json:"variant,omitempty"`
	Workload   string  `json:"workload,omitempty"`
	Figure     float64 `json:"figure"`
	CPU        float64 `json:"cpu,omitempty"`
	Note       string  `json:"note,omitempty"`
	Limit      float64 `json:"limit,omitempty"`
	Memory     float64 `json:"memory,omitempty"`
	Version    string  `json:"version"`
	Machine    string  `json:"machine"`
	Duration   string  `json:"duration"`
	Scale      float64 `json:"scale"`
}

func (run savedRun) isOf(r row, e entry) bool {
	return run.Row == r.name && run.Contestant == e.contestant.Name && run.Variant == e.variant && run.Workload == e.workload
}

func openLogbook(s settings) (*logbook, error) {
	book := &logbook{path: s.results}
	text, err := os.ReadFile(s.results)
	if s.results == "" || errors.Is(err, fs.ErrNotExist) {
		return book, nil
	}
	for line := range strings.Lines(string(text)) {
		var run savedRun
		if err := json.Unmarshal([]byte(line), &run); err != nil {
			return nil, fmt.Errorf("line %d of %s is not a run: remove it: %w", len(book.runs)+1, s.results, err)
		}
		if run.Duration != s.duration.String() || run.Scale != s.scale {
			return nil, fmt.Errorf("%s has runs with -duration %s and -scale %v: use those, or another file", s.results, run.Duration, run.Scale)
		}
		book.runs = append(book.runs, run)
	}
	return book, err
}

func (b *logbook) add(run savedRun) error {
	b.runs = append(b.runs, run)
	if b.path == "" {
		return nil
	}
	file, err := os.OpenFile(b.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(run), file.Close())
}

// runsOf returns the runs that count for those rows.
func (b *logbook) runsOf(rows []row) (runs []savedRun) {
	for _, run := range b.runs {
		counts := func(r row) bool { return slices.ContainsFunc(r.entries, func(e entry) bool { return run.isOf(r, e) }) }
		if slices.ContainsFunc(rows, counts) {
			runs = append(runs, run)
		}
	}
	return runs
}

// scores returns one for each of the row's entries.
func (b *logbook) scores(r row) []score {
	scores := make([]score, len(r.entries))
	for i, e := range r.entries {
		scores[i].entry = e
		for _, run := range b.runs {
			if run.isOf(r, e) {
				scores[i].add(result{figure: run.Figure, cpu: run.CPU, note: run.Note, limit: run.Limit, memory: run.Memory})
			}
		}
	}
	return scores
}

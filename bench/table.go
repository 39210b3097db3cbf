package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/bench/contestant"
)

const tableHead = `| work | contestant | durability | median | passes | range | ratio | floor | goal | server CPU each | note |
|---|---|---|--:|--:|--:|--:|--:|--:|--:|---|
`

func printRow(out io.Writer, r row, scores []score) {
	for i, s := range scores {
		var title, median, passes, spread, ratio, cpu, note string
		if i == 0 {
			title = fmt.Sprintf("`%s`: %s", r.name, r.title)
		}
		switch {
		case errors.Is(s.err, contestant.ErrMissing):
			median = "skipped"
		case s.err != nil:
			median = "failed"
		default:
			got := s.median()
			median, passes, note = r.unit.format(got.figure), fmt.Sprint(len(s.results)), got.note
			if last := len(s.results) - 1; last > 0 {
				spread = r.unit.format(s.results[0].figure) + " to " + r.unit.format(s.results[last].figure)
			}
			if got.memory > 0 {
				median += "; " + byteSize(got.memory)
			}
			if got.cpu > 0 {
				cpu = seconds.format(got.cpu)
			}
		}
		v := r.judge(scores, i)
		if v.ratio > 0 {
			ratio = times(v.ratio)
		}
		cells := []string{title, s.label(), s.durabilityText(), median, passes, spread, ratio, v.floor, v.goal, cpu, note}
		fmt.Fprintf(out, "| %s |\n", strings.Join(cells, " | "))
	}
}

func (e entry) durabilityText() string { return cmp.Or(e.durability, e.contestant.Durability) }

// printConditions says on what the runs took place, and how each contestant was driven.
func printConditions(out io.Writer, s settings, runs []savedRun) {
	distinct := func(field func(savedRun) string) string {
		var values []string
		for _, run := range runs {
			if value := field(run); value != "" && !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
		return strings.Join(values, "; ")
	}
	fmt.Fprintf(out, "\nMeasured on %s, in runs of %v.", distinct(func(run savedRun) string { return run.Machine }), s.duration)
	if s.profiles != "" {
		fmt.Fprint(out, " fanlog ran under the profiler.")
	}
	fmt.Fprint(out, "\n\n")
	for _, c := range contestant.All {
		versions := distinct(func(run savedRun) string {
			if run.Contestant != c.Name {
				return ""
			}
			return run.Version
		})
		if versions != "" {
			fmt.Fprintf(out, "- **%s** (%s). %s\n", c.Name, versions, c.Method)
		}
	}
}

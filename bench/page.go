package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The benchmark owns what lies between these lines of a page.
const (
	startMarker = "<!-- results -->\n"
	endMarker   = "<!-- end of results -->\n"
)

// chartFolder lies beside the page.
const chartFolder = "charts"

// A standing is a row with the scores that have been measured.
type standing struct {
	row
	scores []score
}

// writePage shows all of the logbook, whichever rows this command has run.
func writePage(s settings, book *logbook) error {
	page, err := os.ReadFile(s.page)
	if err != nil {
		return fmt.Errorf("-page: %w", err)
	}
	before, rest, _ := strings.Cut(string(page), startMarker)
	_, after, marked := strings.Cut(rest, endMarker)
	if !marked {
		return fmt.Errorf("-page: %s has no place for the results: add the lines %q and %q", s.page, startMarker, endMarker)
	}

	var standings []standing
	for _, r := range allRows(s) {
		if scores := book.scores(r); scores[0].measured() {
			standings = append(standings, standing{r, slices.DeleteFunc(scores, func(s score) bool { return !s.measured() })})
		}
	}
	text := bytes.NewBufferString(before + startMarker + "\n")
	if err := printCharts(text, filepath.Dir(s.page), standings); err != nil {
		return err
	}
	fmt.Fprint(text, "### All rows\n\n", tableHead)
	for _, st := range standings {
		printRow(text, st.row, st.scores)
	}
	printDefeats(text, standings)
	fmt.Fprintln(text, "\n### Machine and contestants")
	printConditions(text, s, book.runsOf(allRows(s)))
	fmt.Fprint(text, "\n", endMarker, after)
	return os.WriteFile(s.page, text.Bytes(), 0o600)
}

// printCharts writes each chart's file, and a link to it.
func printCharts(out io.Writer, dir string, standings []standing) error {
	if err := os.MkdirAll(filepath.Join(dir, chartFolder), 0o750); err != nil {
		return err
	}
	for _, c := range charts {
		panels := slices.DeleteFunc(slices.Clone(standings), func(st standing) bool { return !slices.Contains(c.rows, st.name) })
		if len(panels) == 0 {
			continue
		}
		name := chartFolder + "/" + c.name + ".svg"
		if err := os.WriteFile(filepath.Join(dir, name), drawChart(panels), 0o600); err != nil {
			return err
		}
		fmt.Fprintf(out, "![%s](%s)\n\n", c.title, name)
	}
	return nil
}

func printDefeats(out io.Writer, standings []standing) {
	fmt.Fprint(out, "\n### Where a peer wins\n\n")
	defeats := 0
	for _, st := range standings {
		for i, s := range st.scores {
			if ratio := st.judge(st.scores, i).ratio; ratio > 0 && ratio < 1 && !s.contestant.IsFanlog() {
				defeats++
				fmt.Fprintf(out, "- `%s`: %s has %s, and fanlog %s.\n",
					st.name, s.caption(), st.unit.format(s.median().figure), st.unit.format(st.scores[0].median().figure))
			}
		}
	}
	if defeats == 0 {
		fmt.Fprintln(out, "In none of these rows.")
	}
}

// caption names an entry where no column gives its durability.
func (e entry) caption() string {
	return strings.TrimSuffix(e.label()+" ("+e.durabilityText()+")", " ()")
}

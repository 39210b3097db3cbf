package main

import (
	"encoding/xml"
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/fanlog/fanlog/bench/contestant"
)

func someScores() []score {
	return []score{
		{entry: entry{contestant: contestant.Fanlog, limit: 1}, results: []result{{figure: 0.5}, {figure: 2, cpu: 1.234e-6}, {figure: 3}}},
		{entry: entry{contestant: contestant.Redis, target: target{floor: 0.2, goal: 2}}, results: []result{{figure: 8}}},
		{entry: entry{contestant: contestant.JetStream}, err: errors.New("lost")},
	}
}

func Example_ratiosAndGoalsFollowTheUnit() {
	scores := someScores()
	printRow(os.Stdout, row{name: "a", title: "time", unit: seconds}, scores)
	scores[0].limit = 0
	printRow(os.Stdout, row{name: "b", title: "rate", unit: perSecond}, scores[:2])
	printDefeats(os.Stdout, []standing{{row{name: "a", unit: seconds}, scores[:2]}, {row{name: "b", unit: perSecond}, scores[:2]}})
	// Output:
	// | `a`: time | fanlog | fsync, then ack | 2 s | 3 | 500 ms to 3 s |  |  | at most 1 s, **missed** | 1.23 µs |  |
	// |  | redis | no fsync | 8 s | 1 |  | 4× | 0.2× | 2× |  |  |
	// |  | jetstream | no fsync | failed |  |  |  |  |  |  |  |
	// | `b`: rate | fanlog | fsync, then ack | 2/s | 3 | 0.5/s to 3/s |  |  |  | 1.23 µs |  |
	// |  | redis | no fsync | 8/s | 1 |  | 0.25× | 0.2× | 2×, **missed** |  |  |
	//
	// ### Where a peer wins
	//
	// - `b`: redis (no fsync) has 8/s, and fanlog 2/s.
}

func TestMemoryAndAMeasuredLimitAreJudged(t *testing.T) {
	scores := []score{{
		entry:   entry{contestant: contestant.Fanlog, memoryLimit: 1 << 20},
		results: []result{{figure: 1, limit: 2, memory: 3 << 20}},
	}}
	if got, want := (row{unit: seconds}).judge(scores, 0).goal, "at most 2 s; at most 1 MiB, **missed**"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRunsOfAnotherWorkloadAreNotShown(t *testing.T) {
	book := logbook{runs: []savedRun{
		{Row: "publish-batch", Contestant: "fanlog", Figure: 1},
		{Row: "publish-batch", Contestant: "fanlog", Workload: "mixed", Figure: 2},
		{Row: "publish-batch", Contestant: "redis-fsync", Figure: 3},
	}}
	scores := book.scores(publishRows()[0])
	if !slices.Equal(scores[0].results, []result{{figure: 2}}) || scores[1].measured() || !slices.Equal(book.runsOf(publishRows()), book.runs[1:2]) {
		t.Errorf("the results are %v and %v", scores[0].results, scores[1].results)
	}
}

func TestBarsAreInProportion(t *testing.T) {
	var picture struct {
		Bars []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal(drawChart([]standing{{row{title: "a < b", unit: perSecond}, someScores()[:2]}}), &picture); err != nil {
		t.Fatal(err)
	}
	if bars := picture.Bars; len(bars) != 3 || bars[1].Width != "90" || bars[2].Width != "360" {
		t.Errorf("the background and the bars are %v", bars)
	}
}

func TestChartsNameRowsThatExist(t *testing.T) {
	rows := allRows(settings{scale: 1})
	for _, c := range charts {
		for _, name := range c.rows {
			if !slices.ContainsFunc(rows, func(r row) bool { return r.name == name }) {
				t.Errorf("the chart %s has no row %s", c.name, name)
			}
		}
	}
}

// Command bench measures fanlog beside its peers, and prints a Markdown table or
// writes it, with charts, into a page of the manual.
//
// Each run starts a fresh server as a second process. The contestants take
// turns, each figure is the median of the passes, and a run fails unless every
// message has reached every reader once, whole and in order.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/fanlog/fanlog/bench/contestant"
)

// settings are what the flags set.
type settings struct {
	rows, contestants string
	duration          time.Duration
	passes            int
	scale             float64
	dir, profiles     string
	results, page     string
	list              bool
}

func main() {
	contestant.ServeIfHost()
	var s settings
	flag.StringVar(&s.rows, "rows", "*", "the rows to run: names or patterns with commas between, such as 'publish-*,restart'")
	flag.StringVar(&s.contestants, "contestants", "*", "the contestants to run, written like the rows")
	flag.DurationVar(&s.duration, "duration", 10*time.Second, "how long a run publishes")
	flag.IntVar(&s.passes, "passes", 3, "runs of each contestant in each row")
	flag.Float64Var(&s.scale, "scale", 1, "multiplies the size of the rows that have a fixed number of messages or queues")
	flag.StringVar(&s.dir, "dir", ".", "a folder on the disk to measure; the servers' data goes under it, and is removed")
	flag.StringVar(&s.profiles, "profile", "", "write CPU profiles of the fanlog server and its client to this `folder`")
	flag.StringVar(&s.results, "results", "", "add each run to this `file`, and count the passes that it already has")
	flag.StringVar(&s.page, "page", "", "write all of -results between the markers in this Markdown `file`, and charts beside it")
	flag.BoolVar(&s.list, "list", false, "list the chosen rows and their contestants, and run nothing")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := s.check(flag.Args())
	if err == nil {
		err = run(ctx, s, os.Stdout, os.Stderr)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (s settings) check(arguments []string) error {
	switch {
	case len(arguments) > 0:
		return fmt.Errorf("%q is not a flag: choose rows with -rows", arguments[0])
	case s.duration <= 0 || s.passes < 0 || !(s.scale > 0):
		return errors.New("-duration and -scale must be above zero, and -passes must not be below")
	case s.page != "" && s.results == "":
		return errors.New("-page shows what is in a file of results: give -results too")
	case s.profiles != "" && s.results != "":
		return errors.New("the profiler slows fanlog down, so its runs are not kept: leave out -profile or -results")
	}
	return nil
}

// run prints the table to out, a row at a time, and its progress to log.
func run(ctx context.Context, s settings, out, log io.Writer) (err error) {
	rows, err := chooseRows(s)
	if err != nil {
		return err
	}
	if s.list {
		return listRows(out, rows)
	}
	m, err := newMatch(s, log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.close()) }()
	rows, err = m.enlist(ctx, rows)
	if err != nil {
		return err
	}

	fmt.Fprint(out, tableHead)
	var failures []error
	for _, r := range rows {
		scores := m.play(ctx, r)
		if ctx.Err() != nil {
			failures = append(failures, errors.New("interrupted"))
			break
		}
		printRow(out, r, scores)
		for _, score := range scores {
			if score.err != nil && !errors.Is(score.err, contestant.ErrMissing) {
				failures = append(failures, fmt.Errorf("%s, %s: %w", r.name, score.label(), score.err))
			}
		}
	}
	printConditions(out, s, m.logbook.runsOf(rows))
	if s.page != "" {
		failures = append(failures, writePage(s, m.logbook))
	}
	return errors.Join(failures...)
}

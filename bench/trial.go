package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/pprof"
	"time"

	"github.com/fanlog/fanlog/bench/contestant"
)

// A trial is one run, on a server of its own.
type trial struct {
	server   *contestant.Server // nil for a library
	duration time.Duration
	disk     contestant.Disk
	profile  string // what the files of the timed part's CPU profiles start with, if they are wanted
	conns    []contestant.Conn
}

// A result is what one run measured.
type result struct {
	figure float64
	// cpu is the server's, in seconds a message; 0 if it was not measured.
	cpu  float64
	note string
	// limit, unless 0, is the most that the figure should be, where that depends on the run.
	limit float64
	// memory is the server's peak resident size in bytes; 0 if it was not measured.
	memory float64
}

// A span is the timed part of a run.
type span struct {
	elapsed, serverCPU time.Duration
}

func (s span) rate(messages int64) result {
	return result{figure: float64(messages) / s.elapsed.Seconds(), cpu: s.serverCPU.Seconds() / float64(messages)}
}

// timed runs the part of a trial that counts.
func (t *trial) timed(work func() error) (_ span, err error) {
	if t.profile != "" {
		stop, profileErr := t.startProfiles()
		if profileErr != nil {
			return span{}, profileErr
		}
		defer func() { err = errors.Join(err, stop()) }()
	}
	cpu, start := t.server.CPU(), time.Now()
	err = work()
	return span{time.Since(start), t.server.CPU() - cpu}, err
}

// startProfiles profiles the server, and this process, which is its client.
func (t *trial) startProfiles() (stop func() error, err error) {
	stopServer, err := t.server.Host.Profile(t.profile + ".prof")
	if err != nil {
		return nil, err
	}
	file, err := os.Create(t.profile + "-client.prof")
	if err != nil {
		return nil, errors.Join(err, stopServer())
	}
	if err := pprof.StartCPUProfile(file); err != nil {
		return nil, errors.Join(err, file.Close(), stopServer())
	}
	return func() error {
		pprof.StopCPUProfile()
		return errors.Join(file.Close(), stopServer())
	}, nil
}

// dial opens a connection that lasts until hangUp.
func (t *trial) dial(ctx context.Context) (contestant.Conn, error) {
	conn, err := t.server.Dial(ctx)
	if err == nil {
		t.conns = append(t.conns, conn)
	}
	return conn, err
}

func (t *trial) hangUp() {
	for _, conn := range t.conns {
		conn.Close()
	}
	t.conns = nil
}

func (t *trial) close() error {
	t.hangUp()
	return t.server.Close()
}

// expectStored fails unless the server counts exactly so many messages.
func (t *trial) expectStored(ctx context.Context, l contestant.Layout, want int64) error {
	conn, err := t.dial(ctx)
	if err != nil {
		return err
	}
	got, err := conn.Stored(ctx, l)
	if err == nil && got != want {
		err = fmt.Errorf("the server holds %d messages, and should hold %d", got, want)
	}
	return err
}

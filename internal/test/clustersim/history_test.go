package clustersim

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fanlog/fanlog/internal/broker"
)

// history is all that happens in a run. Each line goes straight to a file, so that a panic loses none.
type history struct {
	file *os.File

	mu      sync.Mutex
	start   time.Time
	buffer  []byte
	written int
	err     error
}

// The authors of lines, beside nodes and clients.
const (
	byFault = "FAULT"
	byCheck = "CHECK"
)

func (h *history) notef(author, format string, args ...any) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.buffer = fmt.Appendf(h.buffer[:0], "%8.3f %-6s ", time.Since(h.start).Seconds(), author)
	h.buffer = append(fmt.Appendf(h.buffer, format, args...), '\n')
	n, err := h.file.Write(h.buffer)
	h.written, h.err = h.written+n, cmp.Or(h.err, err)
}

// length is how many bytes the history has so far.
func (h *history) length() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.written
}

// findLine fails unless a line matches, after so many bytes.
func (h *history) findLine(pattern string, after int) error {
	text, err := os.ReadFile(h.file.Name())
	if err == nil && !regexp.MustCompile(pattern).Match(text[after:]) {
		return fmt.Errorf("no line matches %q", pattern)
	}
	return err
}

// excerpt returns all faults and checks, and the last lines of everybody else.
func (h *history) excerpt() string {
	const tail = 100
	text, err := os.ReadFile(h.file.Name())
	if err != nil {
		return err.Error()
	}
	var kept strings.Builder
	lines := slices.Collect(strings.Lines(string(text)))
	for i, line := range lines {
		if i >= len(lines)-tail || strings.Contains(line, byFault) || strings.Contains(line, byCheck) {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// logHandler passes on each of a node's log records, Raft's included.
type logHandler struct {
	attrs []slog.Attr
	hear  func(slog.Record)
}

func (logHandler) Enabled(context.Context, slog.Level) bool { return true }

func (l logHandler) Handle(_ context.Context, r slog.Record) error {
	r.AddAttrs(l.attrs...)
	l.hear(r)
	return nil
}

func (l logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return logHandler{slices.Concat(l.attrs, attrs), l.hear}
}

func (l logHandler) WithGroup(string) slog.Handler { return l }

// shardOf returns the shard that a record is about.
func shardOf(r slog.Record) broker.ShardID {
	for a := range r.Attrs {
		if a.Key == "shard" {
			id, _ := a.Value.Any().(broker.ShardID)
			return id
		}
	}
	return broker.RootShard
}

func recordText(r slog.Record) string {
	text := []byte(r.Message)
	for a := range r.Attrs {
		text = append(append(text, ' '), a.String()...)
	}
	return string(text)
}

package shard

import (
	"context"
	"errors"
	"io"

	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// Snapshot is a checkpoint that holds all that has been acknowledged, as a stream. Meanwhile
// the shard goes on, but keeps the segments that have not been sent.
type Snapshot struct {
	*datadir.Stream
	shard *Shard
}

// Snapshot takes one.
func (s *Shard) Snapshot(ctx context.Context) (Snapshot, error) {
	if err := s.checkWhole(ctx); err != nil {
		return Snapshot{}, err
	}
	stream, saved, err := s.beginStream(ctx)
	if err == nil {
		err = stream.Spool(saved)
	}
	if saved != nil {
		saved.Close()
	}
	if errors.Is(err, disk.ErrFull) {
		err = s.reserve.refusal()
	}
	snapshot := Snapshot{stream, s}
	if err != nil && stream != nil {
		err = errors.Join(err, snapshot.Close())
	}
	return snapshot, datadir.MarkDamage(err)
}

func (s *Shard) beginStream(ctx context.Context) (*datadir.Stream, *state.Snapshot, error) {
	s.checkpointer.keeping.Lock()
	defer s.checkpointer.keeping.Unlock()
	if err := s.Running(ctx); err != nil {
		return nil, nil, err
	}
	if err := s.checkpointer.checkpointOrFail(); err != nil {
		return nil, nil, err
	}
	saved := s.state.Snapshot()
	stream, err := datadir.BeginStream(s.reserve.disk, saved, s.logs)
	return stream, saved, err
}

// Close lets the shard free what it has kept for the snapshot.
func (s Snapshot) Close() error {
	defer nudge(s.shard.checkpointer.wake)
	return s.Stream.Close()
}

// Reader sends the snapshot to its result, and closes it with that. It fails once the shard
// stops, since the next one does not spare its files.
func (s Snapshot) Reader() io.ReadCloser {
	r, w := io.Pipe()
	sent := make(chan error, 1)
	go func() {
		w.CloseWithError(s.Send(s.shard.running, w))
		sent <- s.Close()
	}()
	return snapshotReader{r, sent}
}

type snapshotReader struct {
	*io.PipeReader
	sent <-chan error
}

func (r snapshotReader) Close() error { return errors.Join(r.PipeReader.Close(), <-r.sent) }

// Backup writes a snapshot of this shard alone, for [datadir.Restore] to read.
func (s *Shard) Backup(ctx context.Context, to io.Writer) error {
	snapshot, err := s.Snapshot(ctx)
	if err != nil {
		return err
	}
	return errors.Join(snapshot.Send(ctx, to), snapshot.Close())
}

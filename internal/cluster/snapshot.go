package cluster

import (
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/hashicorp/raft"

	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/journal"
)

// snapshotStore is Raft's SnapshotStore. It holds no data: the one snapshot is the
// broker's own state and logs, and the meta store marks an entry that they cover. They
// may cover more, since apply skips what it has had.
type snapshotStore struct {
	group  *group
	member *member
}

const (
	currentID   = "current"
	installedID = "installed" // the one that has just arrived
)

func (s *snapshotStore) List() ([]*raft.SnapshotMeta, error) {
	if meta := s.meta(); meta.Index > 0 {
		return []*raft.SnapshotMeta{meta}, nil
	}
	return nil, nil
}

func (s *snapshotStore) meta() *raft.SnapshotMeta {
	mark := s.member.meta.read().snapshot
	return &raft.SnapshotMeta{
		Version: raft.SnapshotVersionMax, ID: currentID, Index: uint64(mark.index), Term: mark.term,
		Configuration: raft.Configuration{Servers: mark.members}, ConfigurationIndex: mark.membersIndex,
	}
}

// Open streams a fresh checkpoint, while the broker goes on.
func (s *snapshotStore) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta := s.meta()
	if id == installedID {
		return meta, http.NoBody, nil
	}
	snapshot, err := s.member.replica.Shard().Snapshot(s.group.running)
	if err != nil {
		return nil, nil, err
	}
	meta.Size = snapshot.Size()
	return meta, snapshot.Reader(), nil
}

func (s *snapshotStore) Create(_ raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, _ raft.Transport) (raft.SnapshotSink, error) {
	sink := &sink{snapshotStore: s, mark: snapshotMark{journal.Index(index), term, members.Servers, membersIndex}}
	return sink, sink.checkAge(s.member.meta.read().snapshot)
}

// sink takes a snapshot of this node, which writes nothing, or one from the leader,
// which is unpacked as it arrives.
type sink struct {
	*snapshotStore
	mark      snapshotMark
	stream    *io.PipeWriter // nil until something is written
	installed chan error
}

func (s *sink) checkAge(have snapshotMark) error {
	if s.mark.index < have.index {
		return fmt.Errorf("the snapshot of entry %d is older than this node's, of entry %d", s.mark.index, have.index)
	}
	return nil
}

func (*sink) ID() string { return installedID }

func (s *sink) Write(p []byte) (int, error) {
	if s.stream == nil {
		s.group.logger.Info("copying the cluster's data from the leader")
		s.member.copied.Store(0)
		r, w := io.Pipe()
		s.stream, s.installed = w, make(chan error, 1)
		go func() {
			err := s.member.replica.Install(r)
			s.member.copyFull.Store(errors.Is(err, disk.ErrFull))
			r.CloseWithError(err)
			if err != nil {
				s.group.logger.Warn("the copy has failed, and will be tried again", "error", err)
			}
			s.installed <- err
			close(s.installed)
		}()
	}
	s.member.copied.Add(int64(len(p)))
	return s.stream.Write(p)
}

func (s *sink) Cancel() error {
	if s.stream != nil {
		s.stream.CloseWithError(io.ErrUnexpectedEOF)
		<-s.installed //nolint:errcheck // It has been logged.
	}
	return nil
}

var errOutdated = errors.New("the members that Raft has for this snapshot may be out of date")

// Close moves the mark only once the state is in place, so that it is never ahead.
func (s *sink) Close() error {
	if s.stream != nil {
		if err := errors.Join(s.stream.Close(), <-s.installed); err != nil {
			return err
		}
	} else if s.member.outdated.Load() {
		return errOutdated
	}
	var stale error
	err := s.member.meta.change(func(f *metadata) {
		stale = s.checkAge(f.snapshot)
		if stale == nil {
			f.snapshot = s.mark
		}
	})
	err = errors.Join(s.member.logs.judge(err), stale)
	if err != nil || s.stream == nil {
		return err
	}
	s.group.logger.Info("the cluster's data has been copied", "applied", s.member.replica.Applied())
	overtook, err := s.member.logs.align()
	if err != nil {
		s.group.stop(err) // a start aligns them
	} else if overtook || s.member.logs.journal.Last() > s.mark.index {
		// Raft remembers where an emptied journal ended, and would refuse entries up to there. With one
		// that goes on, it would return to the snapshot's members, and forget the changes in later entries.
		s.member.outdated.Store(true)
	}
	return err
}

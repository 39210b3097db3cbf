package shard

import (
	"context"
	"errors"

	"github.com/fanlog/fanlog/internal/base/lock"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/table/accounts"
	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// A broker that has had users asks for logins for good. That is noted twice: in the state,
// which backups and other nodes get, and by a file, which outlasts the loss of the state.
type authFileState struct {
	writing lock.Mutex
	found   bool // at the start
}

// read takes a file that it cannot look for to be there.
func (f *authFileState) read(d disk.Disk) {
	exists, err := disk.Exists(d, datadir.AuthFile)
	f.found = exists || err != nil
}

// Accounts runs read on this node's own copy, also while the shard stops.
func (s *Shard) Accounts(read func(t *accounts.Table, hadUsers bool)) {
	s.catalog.RLock()
	defer s.catalog.RUnlock()
	t := s.machine.Catalog().Accounts()
	read(t, t.HadUsers() || s.authFile.found)
}

// AccountsVersion counts their changes.
func (s *Shard) AccountsVersion() uint64 { return s.machine.Catalog().Accounts().Version() }

func (s *Shard) hadUsers() (had bool) {
	s.Accounts(func(_ *accounts.Table, hadUsers bool) { had = hadUsers })
	return had
}

// NoteUsers makes the file if it is due. On a full disk that waits for the next call.
func (s *Shard) NoteUsers() error {
	s.authFile.writing.Lock()
	defer s.authFile.writing.Unlock()
	if !s.hadUsers() {
		return nil
	}
	if err := datadir.WriteAuthFile(s.reserve.disk); err != nil && !errors.Is(err, disk.ErrFull) {
		s.fail(err)
		return err
	}
	return nil
}

// completeHadUsers makes whichever note is missing, when the shard begins to serve.
func (s *Shard) completeHadUsers() error {
	var saved bool
	s.locked(func(v View) { saved = v.Format() == format.V1 || v.HasSavedHadUsers() })
	if err := s.NoteUsers(); err != nil || saved || !s.hadUsers() {
		return err
	}
	return s.Do(context.Background(), &machine.HadUsersOp{})
}

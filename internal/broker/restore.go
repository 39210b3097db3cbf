package broker

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/disk"
	"github.com/fanlog/fanlog/internal/format"
	"github.com/fanlog/fanlog/internal/log"
	"github.com/fanlog/fanlog/internal/queue"
	"github.com/fanlog/fanlog/internal/record"
	"github.com/fanlog/fanlog/internal/state"
)

// RestoreReport describes a folder that has been restored.
type RestoreReport struct {
	// AsOf is the time of the last change that it holds.
	AsOf time.Time `json:"as_of"`
	// Queues counts its queues, all of which are paused.
	Queues int `json:"queues"`
}

// Restore makes a data folder of a backup. It verifies all of the file before it
// writes anything, refuses a folder that is not empty, and after a failure
// removes what it has made. Progress may be nil.
func Restore(ctx context.Context, file, dir string, progress func(done, total int64)) (RestoreReport, error) {
	if err := checkEmpty(dir); err != nil {
		return RestoreReport{}, err
	}
	f, err := os.Open(file)
	if err != nil {
		return RestoreReport{}, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return RestoreReport{}, err
	}
	if !info.Mode().IsRegular() {
		return RestoreReport{}, api.ErrInvalid.Withf(`%s is not a file: name one that "fanlog backup" has written`, file)
	}
	var done int64
	counter := meter{ctx, func(bytes int) {
		if done += int64(bytes); progress != nil {
			progress(done, 2*info.Size())
		}
	}}
	read := func() io.Reader { return io.TeeReader(io.NewSectionReader(f, 0, info.Size()), counter) }
	if err := VerifyBackup(file, read()); err != nil {
		return RestoreReport{}, err
	}
	undo, err := claimFolder(dir)
	if err != nil {
		return RestoreReport{}, err
	}
	report, err := restoreInto(dir, file, read())
	if err != nil {
		return RestoreReport{}, errors.Join(fmt.Errorf("%s is not restored: %w", file, err), undo())
	}
	return report, nil
}

// VerifyBackup reads a stream to its end, and refuses by name one that is not a
// whole backup.
func VerifyBackup(name string, r io.Reader) error {
	return readSnapshot(name, r, func(snapshotHeader, io.Reader) error { return nil })
}

// readSnapshot hands use the body of a stream. What it made of that can be trusted
// only if the result is nil.
func readSnapshot(name string, r io.Reader, use func(h snapshotHeader, body io.Reader) error) error {
	sum := newSnapshotSum()
	h, err := readSnapshotHeader(name, io.TeeReader(r, sum))
	if err != nil {
		return err
	}
	body := &io.LimitedReader{R: io.TeeReader(r, sum), N: h.Size - int64(snapshotHeaderSize) - crc32.Size}
	if err := use(h, body); err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, body); err != nil {
		return err
	}
	end, err := io.ReadAll(io.LimitReader(r, crc32.Size+1))
	switch {
	case err != nil:
		return err
	case len(end) < crc32.Size:
		return api.ErrDamaged.Withf("%s is cut short, at %d bytes of %d: copy it again, or take another backup", name, h.Size-body.N-crc32.Size+int64(len(end)), h.Size)
	case !bytes.Equal(end, sum.Sum(nil)):
		return api.ErrDamaged.Withf("%s fails its checksum: copy it again, or take another backup", name)
	}
	return nil
}

func readSnapshotHeader(name string, r io.Reader) (h snapshotHeader, err error) {
	header, err := io.ReadAll(io.LimitReader(r, int64(snapshotHeaderSize)))
	if err != nil {
		return h, err
	}
	fields, ours := bytes.CutPrefix(header, []byte(snapshotMagic))
	if !ours {
		return h, api.ErrInvalid.Withf(`%s is not a fanlog backup: name a file that "fanlog backup" has written, and unpack it if it is compressed`, name)
	}
	if _, err := binary.Decode(fields, binary.BigEndian, &h); err != nil || !bytes.Equal(header, h.encode()) {
		return h, api.ErrDamaged.Withf("the header of %s is damaged or cut short: copy it again, or take another backup", name)
	}
	if h.Format > uint32(format.Newest) {
		return h, errNewerFormat(name, int(h.Format), format.Newest)
	}
	return h, nil
}

// checkEmpty allows for the folder that the root of a file system has.
func checkEmpty(dir string) error {
	if dir == "" {
		return api.ErrInvalid.Withf("no data folder is named: name a new or an empty one")
	}
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, e := range entries {
		if e.Name() != "lost+found" {
			return api.ErrExists.Withf("%s is not empty, and a restore overwrites nothing: name a new folder, or move that one away", dir)
		}
	}
	return err
}

// claimFolder makes the journal's folder, which only one caller can. With that and
// no FORMAT, no broker starts there.
func claimFolder(dir string) (undo func() error, err error) {
	if err := checkEmpty(dir); err != nil {
		return nil, err
	}
	_, absent := os.Lstat(dir)
	if _, err := disk.NewOS(dir); err != nil {
		return nil, err
	}
	journal := filepath.Join(dir, journalDir)
	if err := os.Mkdir(journal, 0o700); err != nil {
		return nil, err
	}
	disk.InheritOwner(journal, dir)
	return func() (err error) {
		for _, name := range []string{formatFile, stateFile, draftStateFile, logsDir, journalDir} {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)))
		}
		if absent != nil {
			err = errors.Join(err, os.Remove(dir))
		}
		return err
	}, nil
}

func restoreInto(dir, name string, r io.Reader) (report RestoreReport, err error) {
	d, err := disk.NewOS(dir)
	if err != nil {
		return report, err
	}
	saved, err := createDraftState(d)
	if err != nil {
		return report, err
	}
	m := newMachine(saved)
	if err = receiveSnapshot(d, saved, name, r); err == nil {
		report, err = m.branchOff(d)
	}
	if err := errors.Join(err, saved.Close()); err != nil {
		return report, err
	}
	if err := startJournal(d, m.applied); err != nil {
		return report, err
	}
	if err := installDraftState(d); err != nil {
		return report, err
	}
	return report, writeFormatFile(d, m.format)
}

// receiveSnapshot makes an exact copy of a snapshot in a new state and its disk.
func receiveSnapshot(d disk.Disk, into *state.Store, name string, r io.Reader) error {
	return readSnapshot(name, r, func(h snapshotHeader, body io.Reader) error {
		if err := into.Load(body, h.StateSize); err != nil {
			return err
		}
		return log.Receive(d, into, body)
	})
}

// branchOff makes of a copy a broker of its own, with its queues paused.
func (m *machine) branchOff(d disk.Disk) (report RestoreReport, err error) {
	if err := m.loadMeta(); err != nil {
		return report, err
	}
	if m.logs, err = log.Open(d, m.state, log.Options{}); err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, m.logs.Close()) }()
	if err := m.loadCatalog(); err != nil {
		return report, err
	}
	for _, box := range m.mailboxes {
		if box.space != nil {
			box.SetPaused(true)
			report.Queues++
		}
	}
	report.AsOf = m.now.Time()
	m.renew()
	return report, m.commit()
}

// renew is for a state that has lost its future. The incarnation and the epoch are
// random, because the same state may be renewed more than once.
func (m *machine) renew() {
	var random [12]byte
	for old := m.incarnation; m.incarnation == old; {
		rand.Read(random[:])
		m.incarnation = record.Incarnation(binary.BigEndian.Uint32(random[:]) | 1)
	}
	m.epoch = queue.Epoch(binary.BigEndian.Uint64(random[4:]) >> 1)
	m.serial += leap
	m.lastLog += namesLeap
	for _, s := range m.spaces {
		s.schemas.lastID += namesLeap
		m.put(registryKey(s), s.schemas.code)
	}
}

// namesLeap is like leap, for the numbers of logs and schemas, which have 32 bits.
const namesLeap = 1 << 16

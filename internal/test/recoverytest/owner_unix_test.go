//go:build unix

package recoverytest

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/fanlog/fanlog/internal/shard/repair"
)

func TestWhatRootMakesGetsTheOwnerOfTheDataFolder(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give files away")
	}
	const service = 4711
	dir := t.TempDir()
	ok(os.Chown(dir, service, service))
	checkOwners := func(after string) {
		ok(filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
			if owner := must(info, err).Sys().(*syscall.Stat_t); owner.Uid != service || owner.Gid != service {
				t.Errorf("after %s, %s belongs to %d:%d", after, path, owner.Uid, owner.Gid)
			}
			return nil
		}))
	}
	loseJournal(dir)
	checkOwners("serving")
	ok(os.Remove(filepath.Join(dir, "state.db")))
	must(repair.Check(ctx, dir, repair.Options{Repair: true}))
	checkOwners("a repair")
}

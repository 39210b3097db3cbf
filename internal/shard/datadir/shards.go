package datadir

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/usertext"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// The data folder is shard 0's. Each of these is a whole data folder too:
//
//	shards/N/   another shard, with a file NAMESPACE that names what it keeps
//	control/    a cluster's node's copy of the accounts and the placement map, which it can fetch again
const (
	ShardsDir     = "shards"
	NamespaceFile = "NAMESPACE"
	ControlDir    = "control"
	// FoundFile, in a shard's folder, is an operator's word that it is to replace the shard's lost replicas.
	FoundFile = "FOUND"

	// deletedSuffix marks a folder that is being removed.
	deletedSuffix = ".deleted"
)

// ShardDir is the folder of a shard other than 0.
func ShardDir(id placement.ShardID) string {
	return path.Join(ShardsDir, strconv.FormatUint(uint64(id), 10))
}

// MakeShard makes a shard's folder, unless it exists.
func MakeShard(d disk.Disk, id placement.ShardID, namespace string) error {
	name := path.Join(ShardDir(id), NamespaceFile)
	if exists, err := disk.Exists(d, name); exists || err != nil {
		return err
	}
	if err := disk.MakeDurableFolder(d, ShardDir(id)); err != nil {
		return err
	}
	return NameShard(d, id, namespace)
}

// MakeControl makes the folder of a node's copy, and has programs of format 1 leave the data folder alone.
func MakeControl(d disk.Disk) error {
	if err := disk.MakeDurableFolder(d, ControlDir); err != nil {
		return err
	}
	found, err := ReadFormat(d, nil, format.Newest)
	if err != nil || found >= format.V2 {
		return err
	}
	// Shard 0 may be raising the format too, so this needs a draft of its own.
	const draft = FormatFile + ".control"
	if err := disk.WriteFile(d, draft, fmt.Appendf(nil, formatLine, uint8(format.V2))); err != nil {
		return err
	}
	return errors.Join(d.Rename(draft, FormatFile), d.SyncDir("."))
}

// NameShard writes the file that names a shard's namespace.
func NameShard(d disk.Disk, id placement.ShardID, namespace string) error {
	return disk.WriteFile(disk.Sub(d, ShardDir(id)), NamespaceFile, []byte(namespace+"\n"))
}

// ShardNamespace returns the name that a shard's folder was made with.
func ShardNamespace(d disk.Disk, id placement.ShardID) (string, error) {
	return OwnNamespace(disk.Sub(d, ShardDir(id)))
}

// OwnNamespace is [ShardNamespace] for the shard's own disk.
func OwnNamespace(d disk.Disk) (string, error) {
	text, err := disk.ReadFile(d, NamespaceFile)
	return strings.TrimSpace(string(usertext.Decode(text))), err
}

// CheckOwner refuses a shard's own disk if its file names another namespace. One that cannot be read names none.
func CheckOwner(d disk.Disk, s *placement.Shard) error {
	if named, _ := OwnNamespace(d); named != "" && named != s.Keeps() {
		return api.ErrDamaged.Withf("%s is the place of %s, but holds namespace %.80q: put the right folder there or, if its file %s is wrong, delete that",
			d.Path("."), s.Describe(), named, NamespaceFile)
	}
	return nil
}

// Shards lists those that have a folder, in order.
func Shards(d disk.Disk) (ids []placement.ShardID, _ error) {
	names, err := disk.Names(d, ShardsDir)
	for _, name := range names {
		id, _ := strconv.ParseUint(name, 10, 32) // any other name is not ours
		if id > 0 && path.Base(ShardDir(placement.ShardID(id))) == name {
			ids = append(ids, placement.ShardID(id))
		}
	}
	slices.Sort(ids)
	return ids, err
}

// Discard removes a folder in one step, as far as any later start can tell.
func Discard(d disk.Disk, dir string) error {
	doomed := dir + deletedSuffix
	if err := disk.RemoveAll(d, doomed); err != nil {
		return err
	}
	if exists, err := disk.Exists(d, dir); !exists {
		return err
	}
	if err := errors.Join(d.Rename(dir, doomed), d.SyncDir(path.Dir(dir))); err != nil {
		return err
	}
	return disk.RemoveAll(d, doomed)
}

// FinishDiscards removes what a [Discard] of a shard has left when it was cut short.
func FinishDiscards(d disk.Disk) error {
	names, err := disk.Names(d, ShardsDir)
	for _, name := range names {
		if strings.HasSuffix(name, deletedSuffix) {
			err = errors.Join(err, disk.RemoveAll(d, path.Join(ShardsDir, name)))
		}
	}
	return err
}

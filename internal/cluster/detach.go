package cluster

import (
	"cmp"
	"errors"
	"os"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/storage/disk"
)

// Detach makes a stopped node's folder that of a broker on its own, with every shard that it has. That can
// then be the first member of a new cluster. Given one shard's folder, also a backup's, it detaches that alone,
// and offers it to the node's cluster in place of that shard's replicas. It reports which of the two it was given.
//
// A damaged folder is detached too, so that it can be repaired. If it is cut short, it can be run again.
func Detach(dir string) (isShard bool, _ error) {
	noNode := api.ErrNotFound.Withf("%s is not the data folder of a cluster's node: check the path", dir)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return false, noNode
	}
	d, err := disk.NewOS(dir)
	if err != nil {
		return false, err
	}
	isNode, nodeErr := disk.Exists(d, datadir.ClusterFile)
	isShard, shardErr := disk.Exists(d, datadir.NamespaceFile)
	if err := errors.Join(nodeErr, shardErr); err != nil || (!isNode && !isShard) {
		return false, cmp.Or(err, error(noNode))
	}
	var x detacher
	err = x.detach(d, func() error { return x.detachOthers(d) })
	if err == nil && isShard {
		err = disk.WriteFile(d, datadir.FoundFile, []byte("If this shard has lost its majority, it is to be founded again from this folder.\n"))
	}
	return isShard, errors.Join(err, x.damage)
}

// detacher keeps damage apart from the errors that stop it.
type detacher struct{ damage error }

func (x *detacher) unlessDamage(err error) error {
	if errors.Is(err, api.ErrDamaged) {
		x.damage = errors.Join(x.damage, err)
		return nil
	}
	return err
}

// detach runs first while it has the folder's lock, and removes the cluster's file last.
func (x *detacher) detach(d disk.Disk, first func() error) error {
	l, err := openMetaStore(d)
	switch {
	case errors.Is(err, api.ErrDamaged):
	case err != nil || l == nil:
		return err
	}
	err = first()
	if err == nil {
		err = x.unlessDamage(shard.Detach(d.Path(".")))
	}
	if l != nil {
		err = errors.Join(err, l.close())
	}
	if err != nil {
		return err
	}
	return errors.Join(d.Remove(datadir.ClusterFile), d.SyncDir("."))
}

func (x *detacher) detachOthers(d disk.Disk) error {
	ids, err := datadir.Shards(d)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if err := x.detach(disk.Sub(d, datadir.ShardDir(id)), func() error { return nil }); err != nil {
			return err
		}
	}
	// A node that has no replica of shard 0 loses the users with their copy, and must stay closed.
	hadUsers, err := disk.Exists(disk.Sub(d, datadir.ControlDir), datadir.AuthFile)
	if hadUsers {
		err = datadir.WriteAuthFile(d)
	}
	if err != nil {
		return err
	}
	return datadir.Discard(d, datadir.ControlDir)
}

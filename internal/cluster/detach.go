package cluster

import (
	"errors"
	"os"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/storage/disk"
)

// Detach makes a stopped node's folder that of a broker on its own, which can
// then be the first member of a new cluster. A damaged folder is detached too, so
// that it can be repaired.
func Detach(dir string) error {
	noNode := api.ErrNotFound.Withf("%s is not the data folder of a cluster's node: check the path", dir)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return noNode
	}
	d, err := disk.NewOS(dir)
	if err != nil {
		return err
	}
	l, err := openMetaStore(d)
	switch {
	case errors.Is(err, api.ErrDamaged):
	case err != nil:
		return err
	case l == nil:
		return noNode
	}
	err = shard.Detach(dir)
	if l != nil {
		err = errors.Join(err, l.close())
	}
	if err != nil && !errors.Is(err, api.ErrDamaged) {
		return err
	}
	return errors.Join(err, d.Remove(datadir.ClusterFile))
}

package broker

import (
	"cmp"
	"errors"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/disk"
	"github.com/fanlog/fanlog/internal/format"
	"github.com/fanlog/fanlog/internal/journal"
)

// ClusterFile makes a data folder that of a cluster's node. The cluster keeps in it
// who the node is, and how it has voted.
const ClusterFile = "cluster.db"

func errMember(d disk.Disk) error {
	return api.ErrInvalid.Withf(`%s belongs to a node of a cluster: start it with --node and --raft, or, if the cluster is gone for good, run "fanlog cluster detach" on it`, d.Path("."))
}

// FolderFormat returns the format of a broker's data folder, or zero if none has run there.
// It refuses one that the broker could not read.
func FolderFormat(options Options) (format.Version, error) {
	d, err := options.Folder()
	if err != nil {
		return 0, err
	}
	return checkFormat(d, nil, cmp.Or(options.Format, format.Newest))
}

// Seed readies a folder, with data or without, to be a cluster's first. It returns
// the index that its state covers.
func Seed(options Options) (journal.Index, error) {
	b, err := Open(options)
	if err != nil {
		return 0, err
	}
	err = b.Close()
	return b.applied, err
}

// Detach makes a node's state that of a broker on its own, with all that its journal
// holds, committed or not. The caller then removes the [ClusterFile].
func Detach(dir string) error {
	b, err := Open(Options{Dir: dir, detaching: true})
	if err != nil {
		return err
	}
	// The cluster may have gone further, and given out ids and receipts that this must not.
	b.halt(api.ErrClosed)
	b.workers.Wait()
	b.renew()
	return errors.Join(b.Close(), b.damage())
}

// IsLaxerThan reports whether it lets in clients that a node with that setting would
// ask to log in. Such a node must not pass its clients on to it.
func (b *Broker) IsLaxerThan(auth Auth) bool {
	if auth == AuthRequired {
		return b.anonymous.status().unchecked()
	}
	return auth != AuthOff && b.options.Auth == AuthOff
}

// Owner returns the identity of the program that runs the broker or one of its
// cluster's nodes, which may do everything.
func (b *Broker) Owner() *Identity { return b.owner }

package cluster

import (
	"errors"
	"io/fs"
)

// journalDir is where a replica keeps its journal.
const journalDir = "journal"

// noteLostJournal takes the vote from a node whose journal is gone, until it has caught up:
// it may have acknowledged entries that its state does not cover. This must be saved before
// the replica is opened, which begins a new journal.
func (n *Node) noteLostJournal(l *metaStore) error {
	names, err := n.disk.List(journalDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if len(names) > 0 || l.get([]byte(termKey)).number <= foundingTerm || l.read().catchUp == unknownIndex {
		return nil
	}
	n.logger.Error("the journal is missing, so this node does not vote until it has caught up", "folder", n.disk.Path(journalDir))
	return l.change(func(f *metadata) { f.catchUp = unknownIndex })
}

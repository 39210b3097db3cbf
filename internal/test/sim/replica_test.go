package sim

import (
	"context"

	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/journal"
)

// copyJournal saves the entries that a checkpoint is about to trim. After a
// start it also drops those that a power cut has lost.
func (s *simulation) copyJournal() {
	if s.broker == nil || s.trimmedUnseen || s.isCut() {
		return // on a dead disk nothing is trimmed before the next start
	}
	first, entries, err := s.broker.Shard().Entries(s.copied + 1)
	if err != nil {
		s.failf("reading the journal: %v", err)
	}
	if int(first) > len(s.journal)+1 {
		s.failf("the journal starts at %d, after %d", first, len(s.journal))
	}
	s.journal = append(s.journal[:first-1], entries...)
	s.copied = first - 1 + journal.Index(len(entries))
}

// compareWithReplay requires that the state which came about through crashes and
// checkpoints is the one that the bare journal gives.
func (s *simulation) compareWithReplay() {
	s.check(true)
	s.disk.CutAfter(1 << 30)
	s.copyJournal()
	live, err := s.broker.Shard().Digest(context.Background())
	if err != nil {
		s.failf("the digest: %v", err)
	}
	s.logf("digest %x", live)
	if s.trimmedUnseen {
		return
	}
	replayed, err := shard.DigestOf(s.journal)
	if err != nil || replayed != live {
		s.failf("replaying %d entries gives the state %x, and the broker has %x: %v", len(s.journal), replayed, live, err)
	}
}

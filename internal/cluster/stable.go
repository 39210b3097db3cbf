package cluster

import "fmt"

// stableStore is the meta store as Raft's StableStore.
type stableStore struct {
	*metaStore
	// fail stops the node, which from then on stores no vote and no entry.
	fail func(error)
}

// Raft stores a vote as its term and then its candidate, and acts only after both.
const (
	voteTermKey      = "LastVoteTerm"
	voteCandidateKey = "LastVoteCand"
)

// Set saves a vote in one write. With two, slow disks make elections run out of time.
func (s stableStore) Set(key, text []byte) error {
	if string(key) != voteCandidateKey {
		return s.metaStore.Set(key, text)
	}
	return s.set(value{key: voteTermKey, number: s.voteTerm}, value{key: voteCandidateKey, text: string(text)})
}

// SetUint64 hides a failure to save the term, for which Raft would panic. A node
// that can store no vote and no entry promises nothing in that term.
func (s stableStore) SetUint64(key []byte, number uint64) error {
	if string(key) == voteTermKey && s.broken.Load() == nil {
		s.voteTerm = number
		return nil
	}
	if string(key) != termKey {
		return s.metaStore.SetUint64(key, number)
	}
	if s.get(key).number < number {
		if err := s.metaStore.SetUint64(key, number); err != nil {
			s.broken.CompareAndSwap(nil, &err)
			s.fail(fmt.Errorf("cannot save the election's term: check the disk and its free space, and restart: %w", err))
		}
	}
	return nil
}

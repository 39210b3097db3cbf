package cluster

import "fmt"

// stableStore is the meta store as Raft's StableStore.
type stableStore struct {
	*metaStore
	pace *electionPace
	// fail stops the node, which from then on stores no vote and no entry.
	fail func(error)
	// voteTerm is that of the vote which Raft is about to store. It belongs to Raft's main loop.
	voteTerm uint64
}

// Raft stores a vote as its term and then its candidate, and acts only after both.
const (
	voteTermKey      = "LastVoteTerm"
	voteCandidateKey = "LastVoteCand"
)

// Set saves a vote in one write. With two, slow disks make elections run out of time.
func (s *stableStore) Set(key, text []byte) error {
	if string(key) != voteCandidateKey {
		return s.set(value{key: string(key), text: string(text)})
	}
	return s.setPaced(value{key: voteTermKey, number: s.voteTerm}, value{key: voteCandidateKey, text: string(text)})
}

func (s *stableStore) setPaced(values ...value) error {
	return s.pace.save(func() error { return s.set(values...) })
}

// SetUint64 hides a failure to save the term, for which Raft would panic. A node
// that can store no vote and no entry promises nothing in that term.
func (s *stableStore) SetUint64(key []byte, number uint64) error {
	if string(key) == voteTermKey && s.broken.Load() == nil {
		s.voteTerm = number
		return nil
	}
	if string(key) != termKey {
		return s.set(value{key: string(key), number: number})
	}
	if s.term() < number {
		if err := s.setPaced(value{key: string(key), number: number}); err != nil {
			s.broken.CompareAndSwap(nil, &err)
			s.fail(fmt.Errorf("cannot save the election's term: check the disk and its free space, and restart: %w", err))
		}
	}
	return nil
}

// Get returns nil for a key that is not there, which is how Raft knows.
func (s *stableStore) Get(key []byte) ([]byte, error) {
	if v := s.get(string(key)); v.key != "" {
		return []byte(v.text), nil
	}
	return nil, nil
}

func (s *stableStore) GetUint64(key []byte) (uint64, error) { return s.get(string(key)).number, nil }

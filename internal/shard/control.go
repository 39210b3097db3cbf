package shard

import (
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/storage/disk"
)

// Placement returns the map as this shard's own machine has it. It takes no lock.
func (s *Shard) Placement() *placement.Map { return s.machine.Catalog().Placement() }

// ControlChanged gets a token after each change of the accounts or the map, unless it holds one.
func (s *Shard) ControlChanged() <-chan struct{} { return s.controlChanged }

// Disk returns its data folder.
func (s *Shard) Disk() disk.Disk { return s.reserve.disk }

// Bytes is the size of its messages and its state, which is what a copy takes.
func (s *Shard) Bytes() int64 { return s.logs.Size() + s.state.FileBytes() }

// IsFollowing reports whether it is a replica that serves nobody.
func (s *Shard) IsFollowing() bool {
	s.catalog.RLock()
	defer s.catalog.RUnlock()
	return s.committer == nil
}

// Fail stops the shard for a fault of another, with which it shares a disk.
func (s *Shard) Fail(fault error) { s.fail(fault) }

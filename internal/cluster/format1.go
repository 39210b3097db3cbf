package cluster

import (
	"maps"
	"slices"
)

// In mid-upgrade, some handshakes come from nodes that know only format 1, and say less.

func (h handshake) isOfFormat1() bool { return h.Formats[0] == 0 }

func (h handshake) isFounding() bool {
	return h.Founding || (h.isOfFormat1() && !h.Established && h.Applied > 0)
}

func (h handshake) isRecovering() bool { return h.Recovering || h.Applied < h.CatchUp }

func (h handshake) voters() []string {
	if h.isOfFormat1() {
		return slices.Sorted(maps.Keys(h.Peers))
	}
	return h.Voters
}

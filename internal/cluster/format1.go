package cluster

import (
	"maps"
	"slices"
)

// In mid-upgrade, some handshakes come from nodes that know only format 1, and say less.

func (g handshake) isOfFormat1() bool { return g.Formats[0] == 0 }

func (g handshake) isFounding() bool {
	return g.Founding || (g.isOfFormat1() && !g.Established && g.Applied > 0)
}

func (g handshake) isRecovering() bool { return g.Recovering || g.Applied < g.CatchUp }

func (g handshake) voters() []string {
	if g.isOfFormat1() {
		return slices.Sorted(maps.Keys(g.Peers))
	}
	return g.Voters
}

package cluster

import (
	"maps"
	"slices"
)

// In mid-upgrade, some greetings come from nodes that know only format 1, and say less.

func (g greeting) isOfFormat1() bool { return g.Formats[0] == 0 }

func (g greeting) isFounding() bool {
	return g.Founding || (g.isOfFormat1() && !g.Established && g.Applied > 0)
}

func (g greeting) isRecovering() bool { return g.Recovering || g.Applied < g.CatchUp }

func (g greeting) voters() []string {
	if g.isOfFormat1() {
		return slices.Sorted(maps.Keys(g.Peers))
	}
	return g.Voters
}

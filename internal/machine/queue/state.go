package queue

import (
	"slices"

	"github.com/fanlog/fanlog/api"
)

// stateID is an [api.State] as it is stored. Walks take the states in this order.
type stateID uint8

const (
	stateNone stateID = iota
	stateScheduled
	statePending
	stateActive
	stateDelayed
	stateFailed
	stateCompleted
	stateCount
)

var stateNames = [stateCount]api.State{
	"", api.StateScheduled, api.StatePending, api.StateActive, api.StateDelayed, api.StateFailed, api.StateCompleted,
}

func (s stateID) name() api.State { return stateNames[s%stateCount] }

// StateSet is a set of states.
type StateSet uint8

// Sets of states that are often needed.
const (
	AllStates        StateSet = 1<<stateCount - 1<<stateScheduled
	UnfinishedStates          = AllStates &^ (1 << stateCompleted)
)

// States returns the set of the named states. Unknown names add nothing.
func States(names ...api.State) StateSet {
	var set StateSet
	for _, name := range names {
		if i := slices.Index(stateNames[:], name); i > 0 {
			set |= 1 << i
		}
	}
	return set
}

func (set StateSet) has(s stateID) bool { return set&(1<<s) != 0 }

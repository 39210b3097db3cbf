package cli

import (
	"cmp"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/fanlog/fanlog/internal/base/ram"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// heapFloorBytes is the least garbage that a server gathers between collections.
// One that stores little has so small a heap that it would otherwise collect
// hundreds of times a second, which took a third of its time for live messages.
const heapFloorBytes = 32 << 20

// raiseHeapFloor allocates memory that is never touched, and so never resident,
// unless the user has tuned the collector. It holds until lower is called.
func raiseHeapFloor() (lower func()) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	// The runtime zeroes all of an allocation if any page of it has been used before.
	const piece = 1 << 20
	var floor [heapFloorBytes / piece]*[piece]byte
	for i := range floor {
		floor[i] = new([piece]byte)
	}
	return func() { runtime.KeepAlive(floor) }
}

// addProcessor gives the scheduler one more than there are CPUs, unless the user has set GOMAXPROCS.
// A goroutine keeps its processor well into a sync, and a busy server is nearly always in one, so a CPU
// would stand idle (the row "publish-64" of bench). It holds until restore is called.
func addProcessor() (restore func()) {
	if os.Getenv("GOMAXPROCS") != "" {
		return func() {}
	}
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1)
	return runtime.SetDefaultGOMAXPROCS
}

// limitHeap has the collector keep within the memory that is stated, or else that the process has,
// unless the user has set GOMEMLIMIT. A fifth is left for the program's code and the state's map.
// It holds until restore is called.
func limitHeap(stated int64) (restore func()) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	old := debug.SetMemoryLimit(cmp.Or(stated, ram.Available()) / 5 * 4)
	return func() { debug.SetMemoryLimit(old) }
}

func parseBytes(text string) (int64, error) {
	size, err := jsonform.ParseSize(text)
	return int64(size), err
}

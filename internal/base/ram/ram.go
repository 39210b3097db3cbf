// Package ram tells how much memory the process has.
package ram

import (
	"math"
	"os"
	"runtime/debug"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Available returns the least of the machine's memory, the limit of the process's cgroup and
// GOMEMLIMIT, as they were when it was first called. It is [math.MaxInt64] if none is known.
var Available = sync.OnceValue(func() int64 {
	least := uint64(math.MaxInt64)
	for _, provider := range []memlimit.Provider{memlimit.FromCgroup, memlimit.FromSystem} {
		if limit, err := provider(); err == nil && limit > 0 {
			least = min(least, limit)
		}
	}
	if os.Getenv("GOMEMLIMIT") != "" {
		least = min(least, uint64(debug.SetMemoryLimit(-1))) // which only reads it
	}
	return int64(least)
})

package main

import (
	"fmt"
	"slices"
	"time"
)

// syncDelay makes a local disk about as slow as a cloud's.
const syncDelay = 2 * time.Millisecond

// slowDiskRows repeat the rows that wait on the disk, with every contestant's syncs delayed.
func slowDiskRows() (rows []row) {
	for _, r := range slices.Concat(publishRows(), jobRows()) {
		if !slices.Contains([]string{"publish-batch", "publish-64", "jobs"}, r.name) {
			continue
		}
		r.name, r.title = "slow-"+r.name, fmt.Sprintf("%s, with %v added to each sync", r.title, syncDelay)
		for i := range r.entries {
			r.entries[i].syncDelay = syncDelay
		}
		rows = append(rows, r)
	}
	return rows
}

package lock_test

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/internal/base/lock"
)

func TestWaitersGoInOrderWhileVirtualTimePasses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m lock.RWMutex
		var holders sync.WaitGroup
		const kinds = "rrwwrrw"
		start, admitted := time.Now(), make([]int, len(kinds))
		for i, kind := range kinds {
			acquire, release := m.RLock, m.RUnlock
			if kind == 'w' {
				acquire, release = m.Lock, m.Unlock
			}
			holders.Go(func() {
				acquire()
				defer release()
				admitted[i] = int(time.Since(start) / time.Hour)
				time.Sleep(time.Hour)
			})
			synctest.Wait()
		}
		holders.Wait()
		if want := []int{0, 0, 1, 2, 3, 3, 4}; !slices.Equal(admitted, want) {
			t.Errorf("%s got the lock after %v hours, want %v", kinds, admitted, want)
		}
	})
}

package consume

import (
	"time"

	"github.com/fanlog/fanlog/api"
)

const (
	// horizon is how much work a consumer keeps in hand: enough to cover a
	// pull's round trip, and too little for other consumers to miss.
	horizon          = 50 * time.Millisecond
	maxPrefetch      = 4096
	maxPrefetchBytes = 32 << 20
)

// window decides how many messages a consumer may hold.
type window struct {
	concurrency int
	prefetch    int
	adaptive    bool

	// What has been seen since the last adjustment.
	handled int
	busy    time.Duration
	// meanBytes is that of the last pull's messages.
	meanBytes int
}

func newWindow(concurrency, prefetch int) window {
	return window{concurrency: concurrency, prefetch: max(prefetch, 0), adaptive: prefetch == 0}
}

func (w *window) observe(spent time.Duration) {
	w.handled++
	w.busy += spent
}

// adjust follows the handlers' speed: down at once, and up by doubling, so
// that one quick message proves little.
func (w *window) adjust() {
	if !w.adaptive || w.handled == 0 {
		return
	}
	mean := max(w.busy/time.Duration(w.handled), 1)
	wanted := min(int64(horizon)*int64(w.concurrency)/int64(mean), maxPrefetch)
	w.prefetch = min(int(wanted), 2*w.prefetch+1, maxPrefetchBytes/max(w.meanBytes, 1))
	w.handled, w.busy = 0, 0
}

// room is how many messages to pull when so many are held. It is 0 until half
// of the prefetch is used up, which keeps the pulls few and large.
func (w *window) room(held int) int {
	room := w.concurrency + w.prefetch - held
	if room < max(w.prefetch/2, 1) {
		return 0
	}
	return min(room, api.MaxPull)
}

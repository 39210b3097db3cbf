package outbox

import (
	"bytes"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// answer is a promise that signals when it is given, but not when it is given up on.
type answer struct {
	ended  chan struct{}
	waiter *sync.Cond
}

func (a *answer) Ready() bool { return false }

func (a *answer) Keep(w *wire.Writer) {
	<-a.ended
	w.Buf = append(w.Buf, "answer "...)
}

func (a *answer) Signals(waiter *sync.Cond) bool {
	a.waiter = waiter
	return true
}

// promised posts a text, a promise and another text.
func promised(t *testing.T, before string) (*Outbox, *answer, *bytes.Buffer) {
	t.Helper()
	socket, a := new(bytes.Buffer), &answer{ended: make(chan struct{})}
	o := New(socket, budget.NewPool(1<<30), 1<<20, func(err error) { t.Error(err) })
	t.Cleanup(o.Close)
	o.Post(NewBatch())
	synctest.Wait() // the writer sleeps
	first, second := NewBatch(), NewBatch()
	first.Buf, second.Buf = append(first.Buf, before...), append(second.Buf, "after"...)
	first.Reserve(a, 0)
	o.Post(first)
	o.Post(second)
	synctest.Wait()
	return o, a, socket
}

func TestAPromiseWakesTheWriterForItselfAndWhatFollows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, a, socket := promised(t, "")
		close(a.ended)
		a.waiter.Signal()
		synctest.Wait()
		if socket.String() != "answer after" {
			t.Errorf("the client got %q", socket)
		}
	})
}

func TestRepliesBeforeAPromiseDoNotWaitForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, a, socket := promised(t, "before ")
		if socket.String() != "before " {
			t.Errorf("the client got %q", socket)
		}
		close(a.ended)
	})
}

func TestADrainDoesNotWaitForASignal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, a, socket := promised(t, "")
		close(a.ended)
		o.Drain()
		if socket.String() != "answer after" {
			t.Errorf("the client got %q", socket)
		}
	})
}

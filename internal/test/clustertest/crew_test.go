package clustertest

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
)

// crew is clients that each repeat a step. One that is told to stop finishes its step.
type crew struct {
	working context.Context
	dismiss context.CancelFunc
	clients sync.WaitGroup
	// stepping is shared by the steps under way. Whoever locks it has the crew wait.
	stepping sync.RWMutex
}

func newCrew(t *testing.T) *crew {
	w := &crew{}
	w.working, w.dismiss = context.WithCancel(t.Context())
	t.Cleanup(w.stop)
	return w
}

// hire pauses for so long between steps, on average.
func (w *crew) hire(pause time.Duration, step func()) {
	w.clients.Go(func() {
		for ; w.working.Err() == nil; time.Sleep(rand.N(2 * pause)) {
			w.stepping.RLock()
			step()
			w.stepping.RUnlock()
		}
	})
}

// waitWhile has the clients finish their steps, and take no other until do returns.
func (w *crew) waitWhile(do func()) {
	w.stepping.Lock()
	defer w.stepping.Unlock()
	do()
}

func (w *crew) stop() {
	w.dismiss()
	w.clients.Wait()
}

// history is the calls on one partition or queue. Each is a [step] of its model.
type history[State comparable] struct {
	mu    sync.Mutex
	calls []porcupine.Operation
}

// step is a call with its answer. It returns whether that is possible in a state, and the next.
type step[State comparable] interface {
	from(State) (bool, State)
}

func (h *history[State]) add(called, answered int64, s step[State]) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls = append(h.calls, porcupine.Operation{Call: called, Return: answered, Input: s})
}

// check looks for one order of all calls that agrees with the model and with the clock.
func (h *history[State]) check(c *cluster, of string) {
	model := porcupine.Model{
		Init: func() any { return *new(State) },
		Step: func(state, input, _ any) (bool, any) { return input.(step[State]).from(state.(State)) },
	}
	c.report.count("calls that porcupine has checked", len(h.calls))
	if verdict := porcupine.CheckOperationsTimeout(model, h.calls, patience); verdict != porcupine.Ok {
		for _, call := range h.calls {
			c.note("from %v to %v: %T%+[3]v", time.Duration(call.Call), time.Duration(call.Return), call.Input)
		}
		c.t.Errorf("porcupine finds the history of %s %s", of, verdict)
	}
}

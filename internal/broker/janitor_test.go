package broker

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// startWithJobs starts a broker whose queue "jobs" has had one message completed.
func startWithJobs(t *testing.T, o Options, config api.QueueConfig) *Broker {
	t.Helper()
	b, err := Open(o)
	if err != nil {
		t.Fatal(err)
	}
	q, err := b.Namespace("").CreateQueue(t.Context(), "jobs", config)
	if err == nil {
		_, err = b.Namespace("").Publish(t.Context(), api.Message{Queue: "jobs"})
	}
	var pulled []api.Delivery
	if err == nil {
		pulled, err = q.Pull(t.Context(), api.PullOptions{})
	}
	if err == nil {
		err = q.Complete(t.Context(), pulled[0].Receipt)
	}
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestDowntimeDoesNotCountAsDisuse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := disk.NewSim(1)
		o := Options{Disk: sim, State: state.NewMemory(func() error { return sim.Step() })}
		crashed := startWithJobs(t, o, api.QueueConfig{ExpiresAfter: time.Minute})
		sim.Cut()
		if crashed.Close() == nil {
			t.Fatal("a broker without power closed cleanly")
		}
		time.Sleep(time.Hour)
		sim = sim.Reboot()
		o.Disk = sim
		b, err := Open(o)
		if err != nil {
			t.Fatal(err)
		}
		defer b.Close()
		time.Sleep(time.Minute - time.Second)
		if _, err := b.Namespace("").Queue(t.Context(), "jobs"); err != nil {
			t.Error(err)
		}
	})
}

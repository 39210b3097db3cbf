package shard

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

func TestADeletedQueueLeavesNoTimerAndNoRecordOfItsUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, err := Open(Options{Memory: true})
		if err != nil {
			t.Fatal(err)
		}
		s.PublishWillsBy(func(context.Context, []machine.DueWill, bool) error { return nil })
		config, err := setting.ResolveQueue(api.QueueConfig{ExpiresAfter: time.Hour}, setting.Queue.Defaults())
		create := &machine.CreateQueueOp{Namespace: machine.NamespaceRef{Name: api.DefaultNamespace}, Name: "jobs", Config: config}
		if err := errors.Join(err, s.Serve(), s.Do(t.Context(), create)); err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		s.locked(func(View) {
			if s.consumers.timers.first() == 0 {
				t.Error("the queue has no timer to leave")
			}
		})
		if err := s.Do(t.Context(), &machine.DeleteQueueOp{Namespace: api.DefaultNamespace, Name: "jobs"}); err != nil {
			t.Fatal(err)
		}
		s.locked(func(View) {
			if at := s.consumers.timers.first(); at != 0 || len(s.consumers.of) > 0 {
				t.Errorf("a timer is set for %v, and %d queues are known", at.Time(), len(s.consumers.of))
			}
		})
	})
}

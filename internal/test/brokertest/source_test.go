package brokertest

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/work"
)

type order struct{ ID int }

func TestWorkerSettlesADurableQueueByItsOutcomes(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{MaxAttempts: 2, Backoff: api.Backoff{Initial: api.None}})
		results := b.send("q", "\ufeff"+`{"ID":1}`+"\r\n", `{"ID":2}`, `{"ID":3}`, `{"ID":"four"}`)
		var completed diary
		worker := work.NewErrWorker(func(j work.Job[order]) error {
			switch j.Data().ID {
			case 2:
				return errors.New("not now")
			case 3:
				panic("boom")
			}
			completed.note(j.ID())
			return nil
		}, 2)
		worker.WithSource(api.JSON[order](q))
		worker.WaitUntilIdle()
		q.has("failed=3 completed=1")
		check(worker.StopAndWait())

		b.want("the job's id", completed.String(), results[0].ID.String())
		failed := q.browse(api.StateFailed)
		b.want("attempts", []int{failed[0].Attempt, failed[1].Attempt, failed[2].Attempt}, []int{2, 2, 1})
		b.want("error", failed[0].Error, "not now")
		b.mentions(failed[1].Error, "boom", "source_test.go")
		b.mentions(failed[2].Error, "does not decode", "ID")
	})
}

func TestWorkerRenewsLeasesAndStopReleasesTheRest(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{Access: api.AccessExclusive, Grace: api.None})
		b.send("q", "a", "b", "c")
		var seen diary
		worker := work.NewWorker(func(j work.Job[api.Delivery]) {
			seen.note(fmt.Sprint(string(j.Data().Value), j.Data().Attempt))
			time.Sleep(2 * time.Minute)
		})
		worker.WithSource(api.Source(q), work.WithPrefetch(3))
		pass(time.Minute)
		q.has("active=3")
		check(worker.StopAndWait())
		q.has("pending=2 completed=1")
		check(q.Release(ctx, q.pull(api.PullOptions{Consumer: "next"}, "b")[0].Receipt))
		check(q.Leave(ctx, "next"))

		check(worker.Restart())
		worker.WaitUntilIdle()
		check(worker.StopAndWait())
		b.want("handled", seen.String(), "a1 b1 c1")
	})
}

func TestWorkerLetsGoOfADeletedQueue(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		var reported diary
		worker := work.NewWorker(func(work.Job[order]) {}, work.WithErrHandler(func(_ work.Worker, err error) { reported.note(err.Error()) }))
		worker.WithSource(api.JSON[order](q))
		pass(0)
		check(b.DeleteQueue(ctx, "q", api.DeleteQueueOptions{}))
		pass(time.Minute)
		worker.WaitUntilIdle()
		check(worker.StopAndWait())
		b.want("reports", strings.Count(reported.String(), `"q"`), 1)
	})
}

package broker

import (
	"reflect"
	"slices"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/inspect"
	"github.com/fanlog/fanlog/internal/machine/queue"
)

func TestErrorGroupsLeaveOutWhatTheClientMayNotRead(t *testing.T) {
	withTenants(t, func(x tenancy) {
		ctx, q := x.Context(), x.queue(x.owner, "ana", "ana/#", "bob/#")
		for _, topic := range []string{"ana/a", "bob/b"} {
			x.is(errorOf(x.owner.Publish(ctx, api.Message{Topic: topic})), nil)
			pulled, err := q.Pull(ctx, api.PullOptions{})
			x.is(err, nil)
			x.is(q.Fail(ctx, api.Failure{Error: "about " + topic, Final: true}, pulled[0].Receipt), nil)
		}
		x.is(q.RemoveFilter(ctx, "bob/#"), nil)
		got, err := x.queue(x.ana, "ana").ErrorGroups(ctx)
		x.is(err, nil)
		if want := (api.ErrorGroups{Groups: []api.ErrorGroup{{Name: "about ana/a", Count: 1}}}); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v", got)
		}
	})
}

// It starts past the count that comes first, as if the messages had arrived just after that.
func TestAPurgeStopsShortOfItsBound(t *testing.T) {
	withTenants(t, func(x tenancy) {
		ctx, q := x.Context(), x.queue(x.owner, "q", "t")
		x.is(errorOf(x.owner.PublishBatch(ctx, slices.Repeat([]api.Message{{Topic: "t"}}, 9000))), nil)
		sweep := queue.Sweep{Action: queue.Purge, States: queue.UnfinishedStates}
		purged, err := queueHandle{x.ana.n, "q"}.purgeAtMost(ctx, sweep, api.PurgeOptions{AtMost: new(int64(5000))}, inspect.Where{})
		x.is(err, api.ErrNotEmpty)
		info, err := q.Info(ctx)
		x.is(err, nil)
		if purged > 5000 || info.Counts.Pending != 9000-purged {
			t.Errorf("it reports %d, and has left %d", purged, info.Counts.Pending)
		}
	})
}

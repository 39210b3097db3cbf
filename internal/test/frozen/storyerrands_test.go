package frozen

import (
	"time"

	"github.com/fanlog/fanlog/api"
)

// addErrands has a dead letter that was sent, one that was refused, a move and two schedules.
func (s *story) addErrands() {
	must(s.CreateQueue(ctx, "dead", api.QueueConfig{MaxMessages: 1}))
	must(s.CreateQueue(ctx, "kept", api.QueueConfig{}))
	q := must(s.CreateQueue(ctx, "dying", api.QueueConfig{
		Filters: []string{"dying"}, DeadLetter: api.DeadLetter{Queue: "dead", On: []api.DeadReason{api.DeadFailed, api.DeadDropped}},
	}))
	s.send("dying", "sent on", "refused", "moved")
	ok(q.Fail(ctx, api.Failure{Error: "boom", Final: true}, take(q, 2)...))
	must(q.Move(ctx, api.MoveOptions{To: "kept", State: api.StatePending}))

	message := api.Message{Queue: "kept", Key: []byte{}, Value: []byte("on time"), Headers: api.Headers{{Key: "a", Value: "1"}}, TTL: 24 * time.Hour}
	for _, name := range []string{"hourly", "paused"} {
		must(s.Schedules().Set(ctx, name, api.ScheduleConfig{Cron: "30 * * * *", Timezone: "Europe/Berlin", Missed: api.MissedAll, Message: message}))
	}
	must(s.Schedules().Run(ctx, "hourly"))
	must(s.Schedules().Pause(ctx, "paused"))
}

func (i *interview) listSchedules(namespace string) {
	for _, info := range must(i.core.Namespace(namespace).Schedules().List(ctx, api.Page{})) {
		i.note(info, "%s: schedule %s", namespace, info.Name)
	}
}

package client

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
)

type schedules struct{ remote }

func (r remote) Schedules() api.Schedules { return schedules{r} }

func (s schedules) Set(ctx context.Context, name string, config api.ScheduleConfig) (api.ScheduleInfo, error) {
	return fetch(ctx, s.remote, admin.SetSchedule.RESP(config, name))
}

func (s schedules) Get(ctx context.Context, name string) (api.ScheduleInfo, error) {
	return fetch(ctx, s.remote, admin.ShowSchedule.RESP(none, name))
}

func (s schedules) List(ctx context.Context, page api.Page) ([]api.ScheduleInfo, error) {
	return fetch(ctx, s.remote, admin.ListSchedules.RESP(page))
}

func (s schedules) Delete(ctx context.Context, name string) error {
	return s.run(ctx, admin.DeleteSchedule.RESP(none, name))
}

func (s schedules) Run(ctx context.Context, name string) (api.PublishResult, error) {
	return fetch(ctx, s.remote, admin.RunSchedule.RESP(none, name))
}

func (s schedules) Pause(ctx context.Context, name string) (api.ScheduleInfo, error) {
	return fetch(ctx, s.remote, admin.PauseSchedule.RESP(none, name))
}

func (s schedules) Resume(ctx context.Context, name string) (api.ScheduleInfo, error) {
	return fetch(ctx, s.remote, admin.ResumeSchedule.RESP(none, name))
}

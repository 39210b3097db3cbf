package admin

import (
	"context"
	"errors"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// The calls on schedules.
var (
	ListSchedules = declareList[jsonform.ScheduleList]("listSchedules", "List the schedules",
		"GET /schedules", "FL.SCHEDULE.LIST namespace [page]",
		func(r *Request, page api.Page) ([]api.ScheduleInfo, error) {
			return r.Broker.Schedules().List(r.Ctx, page)
		},
		func(s api.ScheduleInfo) string { return s.Name })

	ShowSchedule = declare[Nothing, jsonform.ScheduleInfo]("showSchedule", "Describe a schedule, with its next times",
		"GET /schedules/{schedule}", "FL.SCHEDULE.INFO namespace schedule", showSchedule)

	SetSchedule = declareRESP[jsonform.ScheduleConfig, jsonform.ScheduleInfo]("FL.SCHEDULE.SET namespace schedule settings", setSchedule)

	PutSchedule = declareHTTP[jsonform.ScheduleReplacement, jsonform.ScheduleInfo]("putSchedule", "Create a schedule, or replace its settings",
		"PUT /schedules/{schedule}", putSchedule, MayCreate)

	DeleteSchedule = declare[Nothing, Nothing]("deleteSchedule", "Delete a schedule",
		"DELETE /schedules/{schedule}", "FL.SCHEDULE.DELETE namespace schedule",
		func(r *Request, _ Nothing) (Nothing, error) {
			return done(r.Broker.Schedules().Delete(r.Ctx, r.name()))
		})

	RunSchedule = declare[Nothing, jsonform.PublishResult]("runSchedule", "Publish a schedule's message now",
		"POST /schedules/{schedule}/run", "FL.SCHEDULE.RUN namespace schedule", onSchedule(api.Schedules.Run))

	PauseSchedule = declare[Nothing, jsonform.ScheduleInfo]("pauseSchedule", "Pass over a schedule's times",
		"POST /schedules/{schedule}/pause", "FL.SCHEDULE.PAUSE namespace schedule", onSchedule(api.Schedules.Pause))

	ResumeSchedule = declare[Nothing, jsonform.ScheduleInfo]("resumeSchedule", "End a schedule's pause",
		"POST /schedules/{schedule}/resume", "FL.SCHEDULE.RESUME namespace schedule", onSchedule(api.Schedules.Resume))
)

// onSchedule calls a method with the name that the request has.
func onSchedule[Value any](method func(api.Schedules, context.Context, string) (Value, error)) func(*Request, Nothing) (Value, error) {
	return func(r *Request, _ Nothing) (Value, error) { return method(r.Broker.Schedules(), r.Ctx, r.name()) }
}

func showSchedule(r *Request, _ Nothing) (api.ScheduleInfo, error) {
	info, err := r.Broker.Schedules().Get(r.Ctx, r.name())
	r.Tag = tagOf(jsonform.From[jsonform.ScheduleConfig](info.Config))
	return info, err
}

func setSchedule(r *Request, config api.ScheduleConfig) (info api.ScheduleInfo, err error) {
	err = replace(r, "schedule", r.name(), showSchedule, func() (err error) {
		info, err = r.Broker.Schedules().Set(r.Ctx, r.name(), config)
		return err
	})
	return info, err
}

func putSchedule(r *Request, in jsonform.ScheduleReplacement) (info api.ScheduleInfo, err error) {
	config, err := jsonform.API[api.ScheduleConfig](in.ScheduleConfig)
	if err != nil {
		return info, err
	}
	current, err := r.Broker.Schedules().Get(r.Ctx, r.name())
	r.Created = errors.Is(err, api.ErrNotFound) || errors.Is(err, api.ErrForbidden) // which Set tells apart
	switch {
	case err != nil && !r.Created:
		return info, err
	case r.OnlyCreate && !r.Created:
		return info, api.ErrExists.Withf("schedule %q already exists: replace it, or choose another name", r.name())
	case in.Name != nil && *in.Name != r.name():
		return info, api.ErrInvalid.Withf("name is %.200q, but the path has %.200q: leave out name, since a schedule cannot be renamed", *in.Name, r.name())
	case in.Paused != nil && *in.Paused != current.Paused:
		return info, api.ErrInvalid.Withf("paused is not a setting: leave it out, and POST to the schedule's /pause or /resume")
	}
	return setSchedule(r, config)
}

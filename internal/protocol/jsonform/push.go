package jsonform

import (
	"time"

	"github.com/fanlog/fanlog/api"
)

// PushStatus is the shape of [api.PushStatus].
type PushStatus struct {
	State     api.EndpointState `json:"state" enum:"untried,up,down"`
	Since     time.Time         `json:"since"`
	Delivered int64             `json:"delivered"`
	Failed    int64             `json:"failed"`
	Answers   []PushAnswer      `json:"answers" doc:"The last few, the newest first."`
}

// PushAnswer is the shape of [api.PushAnswer].
type PushAnswer struct {
	At      time.Time `json:"at"`
	Message api.ID    `json:"message"`
	Status  int       `json:"status" doc:"That of HTTP, or 0 if there was no answer."`
	Error   string    `json:"error,omitempty"`
}

func fromPushStatus(s *api.PushStatus) *PushStatus {
	if s == nil {
		return nil
	}
	return &PushStatus{s.State, s.Since, s.Delivered, s.Failed, each(s.Answers, func(a api.PushAnswer) PushAnswer { return PushAnswer(a) })}
}

func (s *PushStatus) value() *api.PushStatus {
	if s == nil {
		return nil
	}
	return &api.PushStatus{
		State: s.State, Since: s.Since, Delivered: s.Delivered, Failed: s.Failed,
		Answers: each(s.Answers, func(a PushAnswer) api.PushAnswer { return api.PushAnswer(a) }),
	}
}

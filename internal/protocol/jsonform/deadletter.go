package jsonform

import (
	"slices"

	"github.com/fanlog/fanlog/api"
)

// DeadLetter is the shape of [api.DeadLetter].
type DeadLetter struct {
	Queue    string           `json:"queue,omitempty" doc:"The queue to send them to. It must exist."`
	Topic    string           `json:"topic,omitempty" doc:"The topic to publish them to, in place of a queue."`
	Exchange string           `json:"exchange,omitempty" doc:"The exchange to publish them to, each with its own routing key."`
	On       []api.DeadReason `json:"on,omitempty" doc:"Any of failed, expired and dropped (failed)."`
}

func fromDeadLetter(d api.DeadLetter) *DeadLetter {
	if !d.IsSet() && len(d.On) == 0 {
		return nil
	}
	return &DeadLetter{Queue: d.Queue, Topic: d.Topic, Exchange: d.Exchange, On: d.On}
}

// apply changes the target, the reasons or both. With neither, it ends dead-lettering.
func (d *DeadLetter) apply(to *api.DeadLetter) {
	if d == nil {
		return
	}
	targeted := d.Queue != "" || d.Topic != "" || d.Exchange != ""
	if targeted {
		*to = api.DeadLetter{Queue: d.Queue, Topic: d.Topic, Exchange: d.Exchange, On: to.On}
	}
	if len(d.On) > 0 {
		to.On = slices.Clone(d.On)
	} else if !targeted {
		*to = api.DeadLetter{}
	}
}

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

// MoveOptions is the shape of [api.MoveOptions].
type MoveOptions struct {
	To         string    `json:"to" missing:"name the queue to move them to, as in {\"to\": \"billing\", \"all\": true}"`
	IDs        []api.ID  `json:"ids,omitempty"`
	All        bool      `json:"all,omitempty"`
	State      api.State `json:"state,omitempty" enum:"scheduled,pending,active,delayed,failed" doc:"Without it, messages that are out with a consumer stay."`
	Where      string    `json:"where,omitempty" doc:"A selector, which may read the value."`
	ErrorGroup string    `json:"error_group,omitempty" doc:"Only the failed messages of this group of errors."`
	DryRun     bool      `json:"dry_run,omitempty"`
	Progress   *Progress `json:"progress,omitempty" doc:"Makes the call one step of a long search. Send {}, and then that of each answer, until it has no cursor."`
}

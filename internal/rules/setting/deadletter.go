package setting

import (
	"slices"

	"github.com/fanlog/fanlog/api"
)

// DeadReasons are all that a dead letter's "on" may list.
var DeadReasons = []api.DeadReason{api.DeadFailed, api.DeadExpired, api.DeadDropped}

// SameTarget reports whether dead letters go to the same place.
func SameTarget(a, b *api.DeadLetter) bool {
	return a.Queue == b.Queue && a.Topic == b.Topic && a.Exchange == b.Exchange
}

// SameDeadLetter reports whether two queues send the same messages there.
func SameDeadLetter(a, b *api.QueueConfig) bool {
	return SameTarget(&a.DeadLetter, &b.DeadLetter) &&
		!slices.ContainsFunc(DeadReasons, func(r api.DeadReason) bool { return a.DeadLetter.Takes(r) != b.DeadLetter.Takes(r) })
}

// resolveDeadLetter lists the reasons in their usual order, each once.
func resolveDeadLetter(d *api.DeadLetter) error {
	for i, reason := range d.On {
		if !slices.Contains(DeadReasons, reason) {
			return api.ErrInvalid.Withf("dead_letter.on cannot have %.64q, as its item %d does: use failed, expired or dropped", reason, i+1)
		}
	}
	switch {
	case d.Queue != "" && d.Topic != "":
		return api.ErrInvalid.Withf("dead_letter has both a queue and a topic: give one or the other")
	case d.Exchange != "" && d.Queue+d.Topic != "":
		return api.ErrInvalid.Withf("dead_letter has an exchange, and a queue or a topic too: give one of them")
	case !d.IsSet() && len(d.On) > 0:
		return api.ErrInvalid.Withf("dead_letter.on says when to send a dead letter, but not where: give dead_letter a queue or a topic")
	case d.IsSet():
		d.On = slices.DeleteFunc(slices.Clone(DeadReasons), func(r api.DeadReason) bool { return !d.Takes(r) })
	}
	return nil
}

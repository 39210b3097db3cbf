package api

import "slices"

// DeadLetter says where a queue sends the messages that it gives up on. It has a Queue, a Topic or an Exchange.
// Its zero value sends none.
type DeadLetter struct {
	Queue, Topic string
	// Exchange gets each with its own routing key, and an x-death header. "amq.default" is AMQP's nameless one.
	Exchange string
	// On lists the reasons for which a message is sent. If empty, it is [DeadFailed] alone.
	On []DeadReason
}

// IsSet reports whether it has a target.
func (d *DeadLetter) IsSet() bool { return d.Queue != "" || d.Topic != "" || d.Exchange != "" }

// Takes reports whether a message is sent for that reason.
func (d *DeadLetter) Takes(reason DeadReason) bool {
	return d.IsSet() && (slices.Contains(d.On, reason) || (len(d.On) == 0 && reason == DeadFailed))
}

// DeadReason is why a queue gives up on a message.
type DeadReason string

// The reasons.
const (
	DeadFailed  DeadReason = "failed"  // it is out of attempts, or has failed for good
	DeadExpired DeadReason = "expired" // its TTL has run out
	DeadDropped DeadReason = "dropped" // by the overflow policy
)

// The headers that a dead letter gains. They replace those of an earlier queue.
const (
	HeaderDeadQueue    = "fanlog-dead-queue"
	HeaderDeadReason   = "fanlog-dead-reason"
	HeaderDeadError    = "fanlog-dead-error"
	HeaderDeadAttempts = "fanlog-dead-attempts"
	// HeaderDeadTopic has the message's own topic, if it is sent to another.
	HeaderDeadTopic = "fanlog-dead-topic"
)

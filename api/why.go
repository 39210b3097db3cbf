package api

// WhyQuery names a message by its ID, or as the newest with a Topic and a Key.
// A Topic alone is a dry run: where would such a message go now?
type WhyQuery struct {
	ID    ID
	Topic string
	Key   []byte
	// Headers and From describe the message of a dry run.
	Headers Headers
	From    string
	// Queue, unless empty, asks for that queue's verdict alone.
	Queue string
}

// Explanation answers a [WhyQuery].
type Explanation struct {
	// Message is nil in a dry run.
	Message *Record
	// Log is the created topic that stores such messages, if there is one.
	Log string
	// Subscribers counts the live subscriptions that would get it now.
	Subscribers int
	// Refused reports, in a dry run, that a full queue would refuse the publish, so that nobody would get it.
	Refused bool
	// Queues has a verdict for each queue, up to [MaxPull] of them: first those
	// that hold the message, then those that match it, each sorted by name.
	Queues []Verdict
}

// Verdict says what one queue made of a message.
type Verdict struct {
	Queue string
	// Held is what the queue has stored, or nil if it does not hold the message.
	Held *Standing
	// Ahead counts the messages that a pending one waits behind: those of its
	// key if it is blocked, and else those that will be offered first, or in a
	// fair queue those of them that are of its tenant.
	Ahead int64
	// Behind is the message that has the key of a blocked one.
	Behind ID

	// Matches and Reason are inferred from the queue's filters as they are
	// now, which may not be as they were. Reason names the filter that
	// matches, or the exclusion or condition that says no.
	Matches bool
	Reason  string
	// Full is what a matching queue that has no room would do in a dry run, and else empty.
	Full Overflow
	// Summary says all of the above in a sentence.
	Summary string
}

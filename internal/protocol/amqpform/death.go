package amqpform

// Death is one time that a queue gave up on a message.
type Death struct {
	// Reason is "rejected", "expired", "maxlen" or "delivery_limit".
	Reason, Queue string
	// Exchange and Keys are those that the message came by, and Time is in seconds since 1970.
	Exchange string
	Keys     []string
	Time     int64
}

// ReasonRejected is the only one that a consumer gives.
const ReasonRejected = "rejected"

const headerDeath = "x-death"

// maxDeaths bounds the list, which has an item for each queue and reason.
const maxDeaths = 64

// Die adds a death to the headers as RabbitMQ does: x-death counts them by queue and reason, with the
// latest first. The message loses its expiration, so that it does not expire again.
func (p *Properties) Die(d Death) {
	var keys []Value
	for _, key := range d.Keys {
		keys = append(keys, Text(key))
	}
	event := NewTable(Field{"count", Long(1)}, Field{"reason", Text(d.Reason)}, Field{"queue", Text(d.Queue)},
		Field{"time", Timestamp(d.Time)}, Field{"exchange", Text(d.Exchange)}, Field{"routing-keys", Array(keys...)})
	if p.Has&Expiration != 0 {
		event = event.With("original-expiration", Text(p.Expiration))
		p.Has &^= Expiration
	}
	before, died := p.Headers.Get(headerDeath)
	deaths := []Value{Nested(event)}
	for item := range before.Items {
		if queue, reason := deathOf(item); queue == d.Queue && reason == d.Reason {
			count, _ := Table(item.Data).Get("count")
			n, _ := count.Int()
			deaths[0] = Nested(Table(item.Data).With("count", Long(max(n, 1)+1)))
		} else if len(deaths) < maxDeaths {
			deaths = append(deaths, item)
		}
	}
	p.SetHeader(headerDeath, Array(deaths...))
	if !died {
		p.SetHeader("x-first-death-exchange", Text(d.Exchange))
		p.SetHeader("x-first-death-queue", Text(d.Queue))
		p.SetHeader("x-first-death-reason", Text(d.Reason))
	}
}

func deathOf(item Value) (queue, reason string) {
	if item.Type != TypeTable {
		return "", ""
	}
	q, _ := Table(item.Data).Get("queue")
	r, _ := Table(item.Data).Get("reason")
	return q.Data, r.Data
}

// Cycle yields the queues that a message has died in since a consumer last rejected it. It may
// not go to one of them again, since it would go round for ever with no client to stop it.
func (t Table) Cycle(yield func(queue string) bool) {
	deaths, _ := t.Get(headerDeath)
	for item := range deaths.Items {
		if queue, reason := deathOf(item); reason == ReasonRejected || !yield(queue) {
			return
		}
	}
}

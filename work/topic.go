package work

import (
	"context"
	"slices"
	"sync"
)

// A Topic gives each payload to every worker that subscribes to it. A payload
// is stored once, and let go when the last subscription has read it. A slow
// subscriber delays neither the publishers nor the other subscribers.
type Topic[T any] interface {
	// Publish never blocks. It reports false, and nobody gets the payload, if
	// the topic is closed, is full or has no subscribers.
	Publish(payload T) bool

	// TryPublish is Publish with the reason: ErrClosed, ErrFull or ErrNoSubscribers.
	TryPublish(payload T) error

	// PublishWait is TryPublish, but on a full topic it waits for room or for ctx.
	PublishWait(ctx context.Context, payload T) error

	// PublishAll publishes all the payloads, with no other between them, or
	// none. Its errors are those of TryPublish.
	PublishAll(payloads []T) error

	// IsFull reports whether a subscription has as many payloads unread as the
	// capacity allows. Those made WithDropOldest do not count.
	IsFull() bool

	// NumSubscribers counts the subscriptions, whatever their workers' status.
	NumSubscribers() int

	// Close refuses further payloads and ends every subscription as Unsubscribe
	// does, dropping what is unread. It is safe twice and returns nil.
	Close() error

	// Drain refuses further payloads, waits until every subscriber has run its
	// backlog, and closes the topic. If ctx ends first the backlog goes on
	// running: call Drain again to wait for it, or Close to drop it.
	Drain(ctx context.Context) error

	// implementation lets WithTopic reach a topic that is embedded in a user's type.
	implementation() *topic[T]
}

// A TopicConfigFunc is an option of a topic.
type TopicConfigFunc func(*topicConfig)

type topicConfig struct {
	capacity int
}

// WithTopicCapacity makes a topic refuse payloads while its slowest
// subscription has n unread. Below 1 there is no limit, which is the default.
func WithTopicCapacity(n int) TopicConfigFunc {
	return func(c *topicConfig) { c.capacity = max(n, 0) }
}

// NewTopic makes an open topic with no subscribers.
func NewTopic[T any](options ...TopicConfigFunc) Topic[T] {
	t := &topic[T]{}
	apply(&t.topicConfig, options...)
	t.log.init()
	return t
}

type topic[T any] struct {
	topicConfig

	mu     sync.Mutex
	log    log[T] // its head is the cursor of the slowest subscription
	closed bool
	subs   []*subscription[T]
	lossy  []*subscription[T] // those that drop their oldest
	hungry []*subscription[T] // those whose worker the next publish must wake
	atHead int                // how many cursors are at the log's head
	room   chan struct{}      // closed when a PublishWait should try again; nil if none waits
}

func (t *topic[T]) implementation() *topic[T] { return t }

func (t *topic[T]) Publish(payload T) bool { return t.TryPublish(payload) == nil }

func (t *topic[T]) TryPublish(payload T) error {
	t.mu.Lock()
	if !t.plainlyAccepts() {
		if err := t.refusal(1); err != nil {
			t.mu.Unlock()
			return err
		}
	}
	t.log.push(payload)
	if len(t.lossy) > 0 || len(t.hungry) > 0 {
		t.announce()
	}
	t.mu.Unlock()
	return nil
}

func (t *topic[T]) PublishAll(payloads []T) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.refusal(len(payloads)); err != nil {
		return err
	}
	for _, payload := range payloads {
		t.log.push(payload)
	}
	t.announce()
	return nil
}

func (t *topic[T]) PublishWait(ctx context.Context, payload T) error {
	for ctx.Err() == nil {
		if err := t.TryPublish(payload); err != ErrFull { //nolint:errorlint // never wrapped
			return err
		}
		t.awaitRoom(ctx)
	}
	return ctx.Err()
}

func (t *topic[T]) awaitRoom(ctx context.Context) {
	t.mu.Lock()
	if t.closed || t.fits(1) {
		t.mu.Unlock()
		return
	}
	if t.room == nil {
		t.room = make(chan struct{})
	}
	room := t.room
	t.mu.Unlock()

	select {
	case <-room:
	case <-ctx.Done():
	}
}

func (t *topic[T]) IsFull() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return !t.fits(1)
}

func (t *topic[T]) NumSubscribers() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.subs)
}

func (t *topic[T]) Close() error {
	for _, s := range t.seal() {
		s.Unsubscribe()
	}
	return nil
}

func (t *topic[T]) Drain(ctx context.Context) error {
	for _, s := range t.seal() {
		if err := s.w.await(ctx, s.drained); err != nil {
			return err
		}
	}
	return t.Close()
}

// seal refuses further payloads and subscribers, and returns the present ones.
func (t *topic[T]) seal() []*subscription[T] {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	t.signalRoom()
	return slices.Clone(t.subs)
}

// The methods below need t.mu.

// plainlyAccepts is the common case of refusal, small enough to be inlined.
func (t *topic[T]) plainlyAccepts() bool {
	return !t.closed && len(t.subs) > 0 && (t.capacity == 0 || t.log.len() < t.capacity)
}

// refusal says why n more payloads cannot be published, if they cannot.
func (t *topic[T]) refusal(n int) error {
	switch {
	case t.closed:
		return ErrClosed
	case len(t.subs) == 0:
		return ErrNoSubscribers
	case !t.fits(n):
		return ErrFull
	}
	return nil
}

func (t *topic[T]) fits(n int) bool {
	if t.capacity == 0 || t.log.len()+n <= t.capacity {
		return true
	}
	for _, s := range t.subs {
		if s.keep == 0 && s.unread()+n > t.capacity {
			return false
		}
	}
	return true
}

// announce follows a publish. Busy subscribers cost it nothing, unless they
// drop their oldest.
func (t *topic[T]) announce() {
	for _, s := range t.lossy {
		if excess := s.unread() - s.keep; excess > 0 {
			s.skip(excess)
		}
	}
	for _, s := range t.hungry {
		s.hungry = false
		s.w.summon()
	}
	clear(t.hungry)
	t.hungry = t.hungry[:0]
}

func (t *topic[T]) add(s *subscription[T]) {
	s.cursor, s.tallied = t.log.tail, t.log.tail.seq
	s.subscribed = true
	t.subs = append(t.subs, s)
	if s.keep > 0 {
		t.lossy = append(t.lossy, s)
	}
	if t.log.len() == 0 {
		t.atHead++
	}
}

func (t *topic[T]) remove(s *subscription[T]) {
	t.subs = without(t.subs, s)
	t.lossy = without(t.lossy, s)
	t.hungry = without(t.hungry, s)
	t.vacated(s.cursor.seq)
	s.cursor, s.subscribed = cursor[T]{}, false
}

// vacated follows a cursor's leaving position seq. Only the last to leave the
// head looks for the new one, so a round of n readers costs n steps, not n².
func (t *topic[T]) vacated(seq uint64) {
	if seq == t.log.head.seq {
		t.atHead--
		if t.atHead == 0 {
			t.trim()
		}
	}
	if t.room != nil && t.fits(1) {
		t.signalRoom()
	}
}

func (t *topic[T]) trim() {
	slowest := t.log.tail.seq
	for _, s := range t.subs {
		switch seq := s.cursor.seq; {
		case seq < slowest:
			slowest, t.atHead = seq, 1
		case seq == slowest:
			t.atHead++
		}
	}
	t.log.trim(slowest)
}

func (t *topic[T]) signalRoom() {
	if t.room != nil {
		close(t.room)
		t.room = nil
	}
}

func without[E comparable](list []E, unwanted E) []E {
	return slices.DeleteFunc(list, func(e E) bool { return e == unwanted })
}

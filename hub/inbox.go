package hub

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
)

// inboxPrefix and a subscriber's label make the name of its queue.
const inboxPrefix = "inbox:"

// Message is a broadcast as an inbox holds it.
type Message struct {
	Topic string
	// From is the sender that [Hub.BroadcastFrom] was given.
	From string
	// Value is shared with other inboxes, and must not be changed.
	Value     []byte
	Timestamp time.Time
}

func messageOf(r *api.Record) Message {
	from := unescape(r.From)
	if isDigest(r.From) {
		from = r.Headers.Get(senderHeader)
	}
	return Message{Topic: r.Topic, From: from, Value: r.Value, Timestamp: r.Timestamp}
}

// Inbox returns all that has been delivered to a subscriber, oldest first, and
// leaves it there. An unknown id has an empty inbox.
func (h *Hub) Inbox(ctx context.Context, id string) ([]Message, error) {
	inbox, err := h.open(ctx, id)
	if err != nil {
		return nil, unlessMissing(err)
	}
	var messages []Message
	for options := (api.BrowseOptions{State: api.StatePending, Limit: api.MaxPull}); ; {
		page, err := inbox.Browse(ctx, options)
		if err != nil {
			return nil, unlessMissing(err)
		}
		for i := range page.Messages {
			messages = append(messages, messageOf(&page.Messages[i].Record))
		}
		options.Cursor = page.NextCursor
		if options.Cursor == "" {
			return messages, nil
		}
	}
}

// ClearInbox empties a subscriber's inbox, and keeps its subscriptions.
func (h *Hub) ClearInbox(ctx context.Context, id string) error {
	inbox, err := h.open(ctx, id)
	if err == nil {
		err = repeating(ctx, func() error {
			_, err := inbox.Purge(ctx, api.PurgeOptions{All: true})
			return err
		})
	}
	return unlessMissing(err)
}

// Take removes and returns what is in a subscriber's inbox, oldest first. A
// message that arrives meanwhile is either returned or left for the next call.
// If the inbox is empty, Take waits up to so long for a message.
//
// Messages that come with an error may have been removed: handle them first.
func (h *Hub) Take(ctx context.Context, id string, wait time.Duration) ([]Message, error) {
	inbox, err := h.open(ctx, id)
	if errors.Is(err, api.ErrNotFound) && wait > 0 {
		// The subscriber may yet subscribe, and there must be something to wait on.
		inbox, err = h.create(ctx, id)
		if errors.Is(err, api.ErrExists) {
			inbox, err = h.open(ctx, id)
		}
	}
	if err != nil {
		return nil, unlessMissing(err)
	}
	messages, err := takeSome(ctx, inbox, wait, nil)
	if err != nil || len(messages) == 0 {
		return messages, unlessMissing(err)
	}
	// Counting what is left keeps a busy room from making this endless.
	info, err := inbox.Info(ctx)
	total := len(messages) + int(info.Counts.Pending)
	for before := 0; err == nil && before < len(messages) && len(messages) < total; {
		before = len(messages)
		messages, err = takeSome(ctx, inbox, 0, messages)
	}
	return messages, unlessMissing(err)
}

// consumerNames gives each running takeSome a name of its own. They are used again, since
// the broker counts each name as a consumer for the length of a lease.
var consumerNames = sync.Pool{New: func() any { return new("take-" + rand.Text()) }}

// takeSome appends as many messages as one pull gives.
func takeSome(ctx context.Context, inbox api.Queue, wait time.Duration, messages []Message) ([]Message, error) {
	var deliveries []api.Delivery
	end := time.Now().Add(wait)
	consumer := consumerNames.Get().(*string)
	defer consumerNames.Put(consumer)
	repeated := false
	err := repeating(ctx, func() (err error) {
		if repeated {
			// What the lost pull has leased goes back first, or newer messages would pass it.
			if err := inbox.Leave(ctx, *consumer); err != nil {
				return err
			}
		}
		deliveries, err = inbox.Pull(ctx, api.PullOptions{Limit: api.MaxPull, Wait: wait, Consumer: *consumer})
		wait, repeated = max(time.Until(end), 0), true
		return err
	})
	if len(deliveries) == 0 {
		return messages, err
	}
	receipts := make([]api.Receipt, len(deliveries))
	for i := range deliveries {
		messages, receipts[i] = append(messages, messageOf(&deliveries[i].Record)), deliveries[i].Receipt
	}
	// The caller gets these whatever becomes of ctx, so they must not come again.
	return messages, inbox.Complete(context.WithoutCancel(ctx), receipts...)
}

func (h *Hub) open(ctx context.Context, id string) (api.Queue, error) {
	return h.broker.Queue(ctx, inboxPrefix+labelOf(id))
}

// create makes an inbox, or fails with [api.ErrExists].
func (h *Hub) create(ctx context.Context, id string, topics ...string) (api.Queue, error) {
	label := labelOf(id)
	if isDigest(label) {
		if err := h.register(ctx, label, id); err != nil {
			return nil, err
		}
	}
	config := keepAll
	config.Filters, config.ExcludeFrom = topics, label
	return h.broker.CreateQueue(ctx, inboxPrefix+label, config)
}

// keepAll names each setting by which the broker's defaults could lose, hold
// back or reorder a message.
var keepAll = api.QueueConfig{
	Syntax: api.SyntaxPrefix, Kind: api.KindQueue, Access: api.AccessShared, Order: api.OrderNone,
	Lease: 30 * time.Second, Grace: api.None, Backoff: api.Backoff{Initial: api.None}, MaxAttempts: api.None,
	MaxActive: api.None, MaxMessages: api.None, Overflow: api.OverflowReject,
	TTL: api.None, ExpiresAfter: api.None, KeepCompleted: api.None,
}

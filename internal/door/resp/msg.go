package resp

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// CrimsonQ's commands on a consumer's messages.
var msgCommands = []command{
	{usage: "MSG.PUSH.TOPIC topic message", run: batched(pushToTopic), queue: pushToTopic.queue, lone: pushToTopic.lone, pipelined: true, batches: true},
	{usage: "MSG.PUSH.CONSUMER consumerId message", run: batched(pushToConsumer), queue: pushToConsumer.queue, lone: pushToConsumer.lone, pipelined: true, batches: true},
	{usage: "MSG.PULL consumerId", run: onConsumer((*conn).pullMsg)},
	{usage: "MSG.COMPLETE consumerId messageId", run: onConsumer((*conn).completeMsg), pipelined: true},
	{usage: "MSG.FAIL consumerId messageId errMsg", run: onConsumer((*conn).failMsg)},
	{usage: "MSG.RETRY consumerId messageId", run: onConsumer((*conn).retryMsg)},
	{usage: "MSG.RETRYALL consumerId", run: onConsumer((*conn).retryAllMsgs)},
	{usage: "MSG.DEL consumerId status messageId", run: onConsumer((*conn).deleteMsg)},
	{usage: "MSG.COUNTS consumerId", run: onConsumer((*conn).countMsgs), repeatable: true},
	{usage: "MSG.KEYS consumerId", run: onConsumer((*conn).listMsgKeys), repeatable: true},
	{usage: "MSG.LIST.JSON consumerId status", run: onConsumer((*conn).listMsgs), repeatable: true},
}

// key reads a message's id, which may be written "<status>:<id>" as in MSG.KEYS.
func (a *arguments) key() (api.ID, error) {
	word := a.string()
	return api.ParseID(word[strings.IndexByte(word, ':')+1:])
}

// states reads a status, and returns the states that it stands for.
func (a *arguments) states() ([]api.State, error) {
	status := api.State(strings.ToLower(a.string()))
	switch {
	case !slices.Contains(statuses, status):
		return nil, errIncorrectStatus
	case status == api.StatePending:
		return []api.State{api.StatePending, api.StateScheduled}, nil
	}
	return []api.State{status}, nil
}

func (c *conn) pullMsg(q api.Queue, _ *arguments) error {
	m, err := c.session.PullOne(c.ctx(), c.homeName, q.Name())
	if err != nil {
		return err
	}
	if m != nil {
		return c.json(msgOf(m), nil)
	}
	g, err := c.summary(q)
	if err != nil {
		return err
	}
	if !g.HasRoom() {
		return errAtConcurrency
	}
	c.reply().String(crimsonNull)
	return nil
}

func (c *conn) completeMsg(q api.Queue, a *arguments) error {
	id, err := a.key()
	if err != nil {
		return err
	}
	c.replyWhenApplied(c.session.CompleteByID(c.ctx(), c.homeName, q.Name(), id), 0, answerCrimsonOk)
	return nil
}

func answerCrimsonOk(w *wire.Writer, _ []api.PublishResult) { w.Status(crimsonOk) }

func (c *conn) failMsg(q api.Queue, a *arguments) error {
	id, err := a.key()
	if err != nil {
		return err
	}
	return c.status(crimsonOk, c.session.FailByID(c.ctx(), c.homeName, q.Name(), id, a.string()))
}

var errNotFailed = errors.New("the consumer has no failed message with that id: see MSG.KEYS")

func (c *conn) retryMsg(q api.Queue, a *arguments) error {
	id, err := a.key()
	if err != nil {
		return err
	}
	count, err := q.Retry(c.ctx(), api.RetryOptions{IDs: []api.ID{id}})
	if err == nil && count == 0 {
		return errNotFailed
	}
	return c.status(crimsonOk, err)
}

func (c *conn) retryAllMsgs(q api.Queue, _ *arguments) error {
	_, err := q.Retry(c.ctx(), api.RetryOptions{All: true})
	return c.status(crimsonOk, err)
}

// deleteMsg is content if there is no such message.
func (c *conn) deleteMsg(q api.Queue, a *arguments) error {
	states, err := a.states()
	if err != nil {
		return err
	}
	if id, err := a.key(); err == nil {
		for _, state := range states {
			if _, err := q.Purge(c.ctx(), api.PurgeOptions{IDs: []api.ID{id}, State: state}); err != nil {
				return err
			}
		}
	}
	return c.status(crimsonOk, nil)
}

func (c *conn) countMsgs(q api.Queue, _ *arguments) error {
	g, err := c.summary(q)
	n, lines := &g.Counts, make([]string, len(statuses))
	for i, count := range []int64{n.Pending + n.Scheduled, n.Active, n.Delayed, n.Completed, n.Failed} {
		lines[i] = fmt.Sprintf("%s:%d", statuses[i], count)
	}
	return c.names(lines, err)
}

func (c *conn) listMsgKeys(q api.Queue, _ *arguments) error {
	var keys []string
	err := c.browseAll(q, []api.State{""}, func(m *api.QueuedMessage) int {
		keys = append(keys, fmt.Sprintf("%s:%s", statusOf(m.State), m.ID))
		return len(keys[len(keys)-1])
	})
	return c.names(keys, err)
}

func (c *conn) listMsgs(q api.Queue, a *arguments) error {
	states, err := a.states()
	if err != nil {
		return err
	}
	msgs := []msg{}
	err = c.browseAll(q, states, func(m *api.QueuedMessage) int {
		msgs = append(msgs, msgOf(m))
		return msgBytes + len(m.Topic) + len(m.Value) + len(m.Error)
	})
	return c.json(msgs, err)
}

// browseAll shows add each message, for a reply that has no pages. Add returns
// how many bytes that adds to the reply, which has the limit of a request.
func (c *conn) browseAll(q api.Queue, states []api.State, add func(*api.QueuedMessage) int) error {
	size, limit, before := 0, c.server.broker.Limits().RequestBytes, c.request.Charged()
	for _, state := range states {
		for options, more := (api.BrowseOptions{State: state, Limit: api.MaxPull}), true; more; more = options.Cursor != "" {
			page, err := q.Browse(c.ctx(), options)
			if err != nil {
				return err
			}
			for i := range page.Messages {
				size += add(&page.Messages[i])
				if size > limit {
					return api.ErrTooLarge.Withf("the list would be past the limit of %d bytes: read it in pages, with FL.QUEUE.BROWSE", limit)
				}
			}
			options.Cursor = page.NextCursor
			c.request.ResetTo(before)
			if err := c.request.Need(c.ctx(), 4*size); err != nil { // the list, and its JSON in two buffers that grow
				return err
			}
		}
	}
	return nil
}

// statuses are the states that CrimsonQ knows.
var statuses = []api.State{api.StatePending, api.StateActive, api.StateDelayed, api.StateCompleted, api.StateFailed}

func statusOf(state api.State) api.State {
	if state == api.StateScheduled {
		return api.StatePending
	}
	return state
}

// msg is CrimsonQ's JSON shape of a message.
type msg struct {
	Key   api.ID `json:"key"`
	Topic string `json:"topic"`
	Value string `json:"value"`
	// ValueBase64 has the exact bytes of a value that JSON's text cannot carry.
	ValueBase64 []byte        `json:"value_base64,omitempty"`
	Status      api.State     `json:"status"`
	History     statusHistory `json:"statusHistory"`
	Error       string        `json:"error,omitempty"`
	jsonform.ReplyFields
}

// msgBytes is about what a msg takes beside its topic, value and error.
const msgBytes = 256

// statusHistory tells when a message last entered each status.
type statusHistory struct {
	Created   time.Time `json:"created_at"`
	Pending   time.Time `json:"pending_at,omitzero"`
	Active    time.Time `json:"active_at,omitzero"`
	Delayed   time.Time `json:"delayed_at,omitzero"`
	Completed time.Time `json:"completed_at,omitzero"`
	Failed    time.Time `json:"failed_at,omitzero"`
}

func msgOf(m *api.QueuedMessage) msg {
	form := msg{Key: m.ID, Topic: m.Topic, Value: string(m.Value), Status: statusOf(m.State), Error: m.Error}
	if !utf8.Valid(m.Value) {
		form.ValueBase64 = m.Value
	}
	form.ReplyFields = jsonform.FromReplyFields(m.ReplyTo, m.CorrelationID)
	h := &form.History
	h.Created = jsonform.WritableTime(m.Timestamp)
	if len(m.History) > 0 {
		h.Created = jsonform.WritableTime(m.History[0].At)
	}
	for _, event := range m.History {
		switch at := jsonform.WritableTime(event.At); statusOf(event.State) {
		case api.StateActive:
			h.Active = at
		case api.StateDelayed:
			h.Delayed = at
		case api.StateCompleted:
			h.Completed = at
		case api.StateFailed:
			h.Failed = at
		default:
			h.Pending = at
		}
	}
	return form
}

package resp

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

// CrimsonQ's consumers, which are queues of the connection's namespace.
var consumerCommands = []command{
	{usage: "CONSUMER.CREATE consumerId topics concurrency", run: (*conn).createConsumer},
	{usage: "CONSUMER.EXISTS consumerId", run: (*conn).consumerExists, repeatable: true},
	{usage: "CONSUMER.DESTROY consumerId", run: (*conn).destroyConsumer},
	{usage: "CONSUMER.LIST", run: (*conn).listConsumers, repeatable: true},
	{usage: "CONSUMER.INFO consumerId", run: (*conn).describeConsumer, repeatable: true},
	{usage: "CONSUMER.TOPICS.GET consumerId", run: onConsumer((*conn).getTopics), repeatable: true},
	{usage: "CONSUMER.TOPICS.SET consumerId topics", run: onConsumer((*conn).setTopics)},
	{usage: "CONSUMER.CONCURRENCY.OK consumerId", run: onConsumer((*conn).checkConcurrency), repeatable: true},
	{usage: "CONSUMER.CONCURRENCY.SET consumerId concurrency", run: onConsumer((*conn).setConcurrency)},
	{usage: "CONSUMER.FLUSH.COMPLETE consumerId", run: flushConsumer(api.StateCompleted)},
	{usage: "CONSUMER.FLUSH.FAILED consumerId", run: flushConsumer(api.StateFailed)},
}

// crimsonError is a refusal that CrimsonQ's clients know by its whole text, so
// it is sent without a code in front.
type crimsonError string

func (e crimsonError) Error() string { return string(e) }

const (
	errNoConsumer      crimsonError = "001:incorrect_consumer_id"
	errIncorrectStatus crimsonError = "003:incorrect_status"
	errConsumerExists  crimsonError = "004:consumer_exists"
	errAtConcurrency   crimsonError = "005:pull_exceeded_concurrency"
)

// CrimsonQ spells success in two ways, and its absent value as text.
const (
	crimsonOk      = "Ok"
	crimsonChanged = "ok"
	crimsonNull    = "null"
)

// aboutConsumer rewords the error of a call in which only the queue can be missing.
func aboutConsumer(err error) error {
	if errors.Is(err, api.ErrNotFound) {
		return errNoConsumer
	}
	return err
}

// onConsumer opens the queue that a command's first argument names.
func onConsumer(run func(*conn, api.Queue, *arguments) error) func(*conn, *arguments) error {
	return func(c *conn, a *arguments) error {
		q, err := c.home().Whole().Queue(c.server.broker.Provisional(c.ctx()), a.string())
		if err == nil {
			err = run(c, q, a)
		}
		return aboutConsumer(err)
	}
}

func (a *arguments) topics() []string {
	return strings.FieldsFunc(a.string(), func(r rune) bool { return r == ',' })
}

func (a *arguments) concurrency() int {
	if n := a.int(); n > 0 {
		return n
	}
	return api.None
}

// checkShares refuses what the broker would, in CrimsonQ's word for it.
func (c *conn) checkShares(concurrency int) error {
	return setting.CheckDivisible("a consumer's concurrency", int64(concurrency), c.server.broker.Slice().Width)
}

func (c *conn) createConsumer(a *arguments) error {
	id := a.string()
	config := api.QueueConfig{
		Filters: a.topics(), MaxActive: a.concurrency(),
		Syntax: api.SyntaxMQTT, MaxAttempts: 1, Kind: api.KindQueue, Access: api.AccessShared, Order: api.OrderNone,
	}
	if err := cmp.Or(a.finish(), c.checkShares(config.MaxActive)); err != nil {
		return err
	}
	_, err := c.home().Whole().CreateQueue(c.ctx(), id, config)
	if errors.Is(err, api.ErrExists) {
		return errConsumerExists
	}
	return c.status("Created:"+id, err) // a queue's name has no line break
}

func (c *conn) consumerExists(a *arguments) error {
	_, err := c.home().Whole().Queue(c.ctx(), a.string())
	if errors.Is(err, api.ErrNotFound) {
		return c.status("false", nil)
	}
	return c.status("true", err)
}

func (c *conn) destroyConsumer(a *arguments) error {
	return c.status(crimsonChanged, aboutConsumer(c.home().Whole().DeleteQueue(c.ctx(), a.string(), api.DeleteQueueOptions{})))
}

func (c *conn) listConsumers(*arguments) error {
	queues, err := c.home().Whole().Queues(c.ctx(), api.Page{})
	ids := make([]string, len(queues))
	for i := range queues {
		ids[i] = queues[i].Name
	}
	return c.names(ids, err)
}

type consumerInfo struct {
	ID          string    `json:"consumerId"`
	Topics      []string  `json:"topics"`
	LastActive  time.Time `json:"lastActive"`
	Concurrency int       `json:"concurrency"`
}

func (c *conn) describeConsumer(a *arguments) error {
	err := onConsumer(func(c *conn, q api.Queue, _ *arguments) error {
		info, err := q.Info(c.ctx())
		if err != nil {
			return err
		}
		g, err := c.summary(q)
		return c.json(consumerInfo{q.Name(), append([]string{}, info.Config.Filters...), g.LastUsed.UTC(), g.MaxActive}, err)
	})(c, a)
	if errors.Is(err, errNoConsumer) {
		c.reply().String(crimsonNull)
		return nil
	}
	return err
}

func (c *conn) summary(q api.Queue) (broker.QueueSummary, error) {
	return c.session.Summary(c.ctx(), c.homeName, q.Name())
}

func (c *conn) getTopics(q api.Queue, _ *arguments) error {
	info, err := q.Info(c.ctx())
	return c.names(info.Config.Filters, err)
}

func (c *conn) setTopics(q api.Queue, a *arguments) error {
	topics := a.topics()
	return c.status(crimsonChanged, q.Alter(c.ctx(), func(config *api.QueueConfig) error {
		config.Filters = topics
		return nil
	}))
}

func (c *conn) checkConcurrency(q api.Queue, _ *arguments) error {
	g, err := c.summary(q)
	return c.status(strconv.FormatBool(g.HasRoom()), err)
}

func (c *conn) setConcurrency(q api.Queue, a *arguments) error {
	concurrency := a.concurrency()
	if err := cmp.Or(a.finish(), c.checkShares(concurrency)); err != nil {
		return err
	}
	return c.status(crimsonChanged, q.Alter(c.ctx(), func(config *api.QueueConfig) error {
		config.MaxActive = concurrency
		return nil
	}))
}

func flushConsumer(state api.State) func(*conn, *arguments) error {
	return onConsumer(func(c *conn, q api.Queue, _ *arguments) error {
		_, err := q.Purge(c.ctx(), api.PurgeOptions{All: true, State: state})
		return c.status(crimsonOk, err)
	})
}

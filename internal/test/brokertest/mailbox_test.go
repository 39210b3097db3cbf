package brokertest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
)

// mailbox is a queue with shorthand, which stays good across restarts.
type mailbox struct {
	api.Queue
	b *rig
}

// queue creates a queue. Without filters, it gets the topic of its own name.
func (b *rig) queue(name string, config api.QueueConfig) *mailbox {
	if config.Filters == nil {
		config.Filters = []string{name}
	}
	q := &mailbox{must(b.CreateQueue(ctx, name, config)), b}
	b.queues = append(b.queues, q)
	return q
}

// take pulls as many messages as want lists, and checks their values.
func (q *mailbox) take(want string) []api.Delivery {
	q.b.t.Helper()
	return q.pull(api.PullOptions{Limit: len(strings.Fields(want))}, want)
}

// takeAll checks that want lists all that the queue has to offer.
func (q *mailbox) takeAll(want string) []api.Delivery {
	q.b.t.Helper()
	return q.pull(api.PullOptions{Limit: api.MaxPull}, want)
}

func (q *mailbox) pull(options api.PullOptions, want string) []api.Delivery {
	q.b.t.Helper()
	deliveries := must(q.Pull(ctx, options))
	if q.b.target.shards > 1 {
		deliveries = q.pullOtherSlices(options, deliveries, strings.Fields(want))
	}
	q.b.want("pulled from "+q.Name(), delivered(deliveries), want)
	return deliveries
}

// pullOtherSlices goes on up to the limit, since a pull has the messages of one slice. It puts
// what it has in the wanted order, as far as that keeps the order of each slice.
func (q *mailbox) pullOtherSlices(options api.PullOptions, first []api.Delivery, want []string) (all []api.Delivery) {
	pulls := [][]api.Delivery{first}
	for left := options.Limit - len(first); left > 0 && len(pulls[len(pulls)-1]) > 0; left -= len(pulls[len(pulls)-1]) {
		pulls = append(pulls, must(q.Pull(ctx, api.PullOptions{Limit: left, Consumer: options.Consumer})))
	}
	for _, value := range want {
		if i := slices.IndexFunc(pulls, func(d []api.Delivery) bool { return len(d) > 0 && string(d[0].Value) == value }); i >= 0 {
			all, pulls[i] = append(all, pulls[i][0]), pulls[i][1:]
		}
	}
	return append(all, slices.Concat(pulls...)...)
}

// await starts a pull of one message that waits for up to a minute.
func (q *mailbox) await(consumer string) func() ([]api.Delivery, error) {
	return later(func() ([]api.Delivery, error) {
		return q.Pull(ctx, api.PullOptions{Wait: time.Minute, Consumer: consumer})
	})
}

func (q *mailbox) complete(deliveries ...api.Delivery) {
	check(q.Complete(ctx, receipts(deliveries)...))
}

func (q *mailbox) failForGood(reason string, deliveries ...api.Delivery) {
	check(q.Fail(ctx, api.Failure{Error: reason, Final: true}, receipts(deliveries)...))
}

func (q *mailbox) alter(change func(*api.QueueConfig)) error {
	return q.Alter(ctx, func(c *api.QueueConfig) error {
		change(c)
		return nil
	})
}

func (q *mailbox) info() api.QueueInfo { return must(q.Info(ctx)) }

// browse lists all of the messages in a state.
func (q *mailbox) browse(state api.State) []api.QueuedMessage {
	var all []api.QueuedMessage
	for options := (api.BrowseOptions{State: state, Limit: 1000}); ; {
		page := must(q.Browse(ctx, options))
		all = append(all, page.Messages...)
		options.Cursor = page.NextCursor
		if options.Cursor == "" {
			return all
		}
	}
}

// has checks the counts that are not zero, as in "pending=2 failed=1", and
// that they equal a recount.
func (q *mailbox) has(want string) {
	q.b.t.Helper()
	c := q.recount()
	var got []string
	for i, n := range []int64{c.Scheduled, c.Pending, c.Blocked, c.Active, c.Delayed, c.Failed, c.Completed, c.Expired, c.Dropped, c.Purged} {
		if n != 0 {
			got = append(got, fmt.Sprintf("%s=%d", countNames[i], n))
		}
	}
	q.b.want("counts of "+q.Name(), strings.Join(got, " "), want)
}

var countNames = strings.Fields("scheduled pending blocked active delayed failed completed expired dropped purged")

// recount returns the queue's counts, having checked them against its messages.
func (q *mailbox) recount() api.Counts {
	q.b.t.Helper()
	counts := q.info().Counts
	seen := make(map[api.State]int64)
	found := counts
	found.Blocked = 0
	for _, m := range q.browse("") {
		seen[m.State]++
		if m.Blocked {
			found.Blocked++
		}
	}
	found.Scheduled, found.Pending, found.Active = seen[api.StateScheduled], seen[api.StatePending], seen[api.StateActive]
	found.Delayed, found.Failed, found.Completed = seen[api.StateDelayed], seen[api.StateFailed], seen[api.StateCompleted]
	q.b.want("counts beside a recount", counts, found)
	return counts
}

func receipts(deliveries []api.Delivery) []api.Receipt {
	receipts := make([]api.Receipt, len(deliveries))
	for i, d := range deliveries {
		receipts[i] = d.Receipt
	}
	return receipts
}

func delivered(deliveries []api.Delivery) string {
	records := make([]api.Record, len(deliveries))
	for i, d := range deliveries {
		records[i] = d.Record
	}
	return values(records)
}

func listed(messages []api.QueuedMessage) string {
	records := make([]api.Record, len(messages))
	for i, m := range messages {
		records[i] = m.Record
	}
	return values(records)
}

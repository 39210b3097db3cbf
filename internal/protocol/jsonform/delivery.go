package jsonform

import (
	"time"

	"github.com/fanlog/fanlog/api"
)

// PullOptions is the shape of [api.PullOptions], without Streaming, which
// belongs to a connection and not to a document.
type PullOptions struct {
	Limit    int      `json:"limit,omitempty" doc:"The most messages to take (1)."`
	Wait     Duration `json:"wait,omitempty" doc:"How long to wait for the first one (0s)."`
	Consumer string   `json:"consumer,omitempty"`
	Filter   string   `json:"filter,omitempty" doc:"Sets an endpoint's filter first."`
}

// FromPullOptions returns the shape of o.
func FromPullOptions(o api.PullOptions) PullOptions {
	return PullOptions{o.Limit, Duration(o.Wait), o.Consumer, o.Filter}
}

// API returns the options.
func (o PullOptions) API() api.PullOptions {
	return api.PullOptions{Limit: o.Limit, Wait: time.Duration(o.Wait), Consumer: o.Consumer, Filter: o.Filter}
}

// Delivery is the shape of [api.Delivery].
type Delivery struct {
	Record
	Receipt        api.Receipt `json:"receipt"`
	Attempt        int         `json:"attempt"`
	LeaseExpiresAt time.Time   `json:"lease_expires_at"`
}

// Deliveries answers a pull.
type Deliveries struct {
	Messages []Delivery `json:"messages"`
}

// FromDeliveries returns the shape of list.
func FromDeliveries(list []api.Delivery) Deliveries {
	return Deliveries{each(list, func(d api.Delivery) Delivery {
		return Delivery{FromRecord(d.Record), d.Receipt, d.Attempt, d.LeaseExpiresAt.UTC()}
	})}
}

// Complete asks to finish messages, and to publish others in the same step.
type Complete struct {
	Receipts []api.Receipt `json:"receipts" missing:"send {\"receipts\": [...]}"`
	Publish  []Message     `json:"publish,omitempty" doc:"Published in the same step, which makes it all or nothing."`
}

// Messages returns those to publish.
func (c Complete) Messages() ([]api.Message, error) { return messagesToAPI("publish", c.Publish) }

// Fail asks to end attempts, as an [api.Failure] says.
type Fail struct {
	Receipts   []api.Receipt `json:"receipts" missing:"send {\"receipts\": [...]}"`
	Error      string        `json:"error,omitempty"`
	Final      bool          `json:"final,omitempty" doc:"Fails the messages whatever attempts they have left."`
	RetryAfter Duration      `json:"retry_after,omitempty" doc:"Replaces the queue's back-off."`
}

// Failure returns what to fail the messages with.
func (f Fail) Failure() api.Failure {
	return api.Failure{Error: f.Error, Final: f.Final, RetryAfter: time.Duration(f.RetryAfter)}
}

// Release asks to put messages back.
type Release struct {
	Receipts []api.Receipt `json:"receipts" missing:"send {\"receipts\": [...]}"`
}

// Extend asks for longer leases.
type Extend struct {
	Receipts []api.Receipt `json:"receipts" missing:"send {\"receipts\": [...]}"`
	Lease    Duration      `json:"lease,omitempty" doc:"Counted from now; by default the queue's lease."`
}

// Leave says that a queue's consumer has gone.
type Leave struct {
	Consumer string `json:"consumer,omitempty"`
}

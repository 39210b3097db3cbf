package jsonform

import (
	"errors"
	"time"

	"github.com/fanlog/fanlog/api"
)

// CodeInternal is the code of an error that is not an [api.Error].
const CodeInternal = "internal"

// Problem is the shape of [api.Error]: a problem document of RFC 9457.
type Problem struct {
	// Title and Status are HTTP's, and that door fills them in.
	Title      string        `json:"title,omitempty"`
	Status     int           `json:"status,omitempty"`
	Code       string        `json:"code" doc:"Stable, and the same in every protocol."`
	Detail     string        `json:"detail" doc:"The cause and the remedy."`
	Receipts   []api.Receipt `json:"receipts,omitempty" doc:"With lease_lost: those that did not settle."`
	Stored     []int         `json:"stored,omitempty" doc:"With outcome_unknown, for a batch that spans shards: the places, from 0, of the messages that are known to be published."`
	Queues     []string      `json:"queues,omitempty" doc:"With topic_in_use: those that still need the topic."`
	Range      *OffsetRange  `json:"range,omitempty" doc:"With offset_out_of_range: the valid offsets."`
	RetryAfter Duration      `json:"retry_after,omitempty" doc:"With rate_limited: how long to wait."`
	Count      int64         `json:"count,omitempty" doc:"How far a retry, purge or replay had got."`
}

// FromError returns the shape of err, which must not be nil.
func FromError(err error) Problem {
	refusal, ok := errors.AsType[*api.Error](err)
	if !ok {
		return Problem{Code: CodeInternal, Detail: err.Error()}
	}
	return Problem{
		Code: refusal.Code, Detail: err.Error(),
		Receipts: refusal.Receipts, Stored: refusal.Stored, Queues: refusal.Queues, Range: (*OffsetRange)(refusal.Range), RetryAfter: Duration(refusal.RetryAfter),
	}
}

// API returns the error.
func (p Problem) API() *api.Error {
	return &api.Error{Code: p.Code, Message: p.Detail, Receipts: p.Receipts, Stored: p.Stored, Queues: p.Queues, Range: (*api.OffsetRange)(p.Range), RetryAfter: time.Duration(p.RetryAfter)}
}

package jsonform

import "strconv"

// Quotas is the shape of [api.Quotas].
type Quotas struct {
	StoredBytes Size        `json:"stored_bytes,omitempty" doc:"Of logs, queues' unfinished messages and retained messages. No bound by default."`
	Queues      int         `json:"queues,omitempty" doc:"No bound by default."`
	Connections int         `json:"connections,omitempty" doc:"No bound by default."`
	PublishRate PublishRate `json:"publish_rate,omitempty" doc:"Messages, as in 100/s, 600/m or 50/h. A bare number is by the second. No bound by default."`
}

// PublishRate is written as text such as "100/s". It is also read from a number, which is by the second.
type PublishRate string

// UnmarshalText reads 0 as no bound.
func (r *PublishRate) UnmarshalText(text []byte) error {
	switch number, err := strconv.ParseFloat(string(text), 64); {
	case err != nil:
		*r = PublishRate(text)
	case number == 0:
		*r = ""
	default:
		*r = PublishRate(text) + "/s"
	}
	return nil
}

// UnmarshalJSON reads a number or a string.
func (r *PublishRate) UnmarshalJSON(data []byte) error { return unmarshalScalar(data, r.UnmarshalText) }

// QuotaStatus is the shape of [api.QuotaStatus].
type QuotaStatus struct {
	Quotas
	Used QuotaUsage `json:"used" required:"false" doc:"It is ignored in a request, so that an answer can be edited and sent back."`
}

// QuotaUsage is the shape of [api.QuotaUsage].
type QuotaUsage struct {
	StoredBytes int64 `json:"stored_bytes"`
	Queues      int   `json:"queues"`
	Connections int   `json:"connections"`
	Throttled   int64 `json:"throttled" doc:"Publishes that a rate has slowed."`
	Refused     int64 `json:"refused" doc:"Publishes and connections that a quota has refused."`
}

package jsonform

import "unicode/utf8"

// ReplyFields are those of a request or its answer.
type ReplyFields struct {
	ReplyTo             string `json:"reply_to,omitempty" doc:"The topic to publish an answer to."`
	CorrelationID       string `json:"correlation_id,omitempty" doc:"Tells which request an answer belongs to."`
	CorrelationIDBase64 []byte `json:"correlation_id_base64,omitempty" doc:"In place of correlation_id, for bytes that are not UTF-8."`
}

// FromReplyFields returns the shape of a reply address and a correlation id.
func FromReplyFields(replyTo, correlationID string) ReplyFields {
	if !utf8.ValidString(correlationID) {
		return ReplyFields{ReplyTo: replyTo, CorrelationIDBase64: []byte(correlationID)}
	}
	return ReplyFields{ReplyTo: replyTo, CorrelationID: correlationID}
}

func (f ReplyFields) correlationID() string { return f.CorrelationID + string(f.CorrelationIDBase64) }

func (f ReplyFields) check() error {
	return notBoth("correlation_id", f.CorrelationID != "" && f.CorrelationIDBase64 != nil)
}

// RequestQuery is that of a request, whose body is its value.
type RequestQuery struct {
	PublishQuery
	Timeout Duration `json:"timeout" doc:"How long to wait for the reply (10s)."`
	Whole   bool     `json:"whole" doc:"Answers with the whole reply as JSON, in place of its value."`
}

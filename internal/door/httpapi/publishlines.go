package httpapi

import (
	"bytes"
	"cmp"
	"strconv"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/usertext"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

type linesQuery struct {
	publishQuery
	DedupFrom int  `json:"dedup_from" doc:"The number that the first message adds to dedup_id, after a dash (1)."`
	Results   bool `json:"results" doc:"Lists each message's result too."`
}

// publishLines is for bulk: in a JSON batch, the JSON costs more than the publish.
func publishLines(c *call, q linesQuery) (out jsonform.LinesResult, err error) {
	shared, err := q.message(c)
	if err != nil {
		return out, err
	}
	body, err := c.readBody(c.door.Limits.RequestBytes, "request_bytes")
	if err != nil {
		return out, err
	}
	messages, err := splitLines(usertext.Decode(body), shared)
	if err != nil {
		return out, err
	}
	for i := 0; i < len(messages) && q.DedupID != ""; i++ {
		messages[i].DedupID += "-" + strconv.Itoa(cmp.Or(q.DedupFrom, 1)+i)
	}
	results, err := c.broker.PublishBatch(c.ctx, messages)
	return jsonform.FromLinesResults(results, q.Results), err
}

// splitLines gives a copy of m for each line that is not blank.
func splitLines(body []byte, m api.Message) ([]api.Message, error) {
	lines := bytes.Count(bytes.TrimSuffix(body, []byte("\n")), []byte("\n")) + 1
	if lines > jsonform.MaxItems {
		return nil, api.ErrTooLarge.Withf("the body has more than %d lines: send it in parts", jsonform.MaxItems)
	}
	messages := make([]api.Message, 0, lines)
	for line := range bytes.Lines(body) {
		m.Value = bytes.TrimRight(line, "\r\n")
		if len(bytes.TrimSpace(line)) > 0 {
			messages = append(messages, m)
		}
	}
	return messages, nil
}

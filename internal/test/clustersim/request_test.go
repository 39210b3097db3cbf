package clustersim

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
)

// questions is a queue of requests, of which its selector takes only those with a low number.
const questions = "questions"

var questionsConfig = api.QueueConfig{Filters: []string{questions}, Where: "number < 80", Lease: time.Second, KeepCompleted: api.None}

// awaitsUpgrade tells the refusal of a cluster that still runs format 1.
func awaitsUpgrade(err error) bool {
	return errors.Is(err, api.ErrInvalid) && strings.Contains(err.Error(), "finish the upgrade")
}

// askQuestion wants its own answer or none, whichever node leads by then.
func (c *client) askQuestion() {
	number := c.random.IntN(100)
	question := api.Message{Topic: questions, Value: fmt.Append(nil, c.random.Uint64()), Headers: api.Headers{{Key: "number", Value: strconv.Itoa(number)}}}
	reply, _ := ask(c, fmt.Sprint("ask question ", number), func(ctx context.Context, b api.Broker) (api.Record, error) { // an error gives none
		reply, err := b.Request(ctx, question)
		if errors.Is(err, api.ErrNoReply) || awaitsUpgrade(err) {
			err = nil
		}
		return reply, err
	})
	if reply.Value != nil && (string(reply.Value) != "re "+string(question.Value) || number >= 80) {
		c.failf("question %d, %q, has the reply %q", number, question.Value, reply.Value)
	}
}

func (c *client) answerQuestion() {
	_ = c.call("answer", func(ctx context.Context, b api.Broker) error { // the question then comes again
		q, err := b.EnsureQueue(ctx, questions, questionsConfig)
		if awaitsUpgrade(err) {
			return nil
		} else if err != nil {
			return err
		}
		pulled, err := q.Pull(ctx, api.PullOptions{Wait: callTime / 2})
		if len(pulled) == 0 {
			return err
		}
		d := pulled[0]
		if number, _ := strconv.Atoi(d.Headers.Get("number")); number >= 80 || d.ReplyTo == "" {
			return fmt.Errorf("the queue holds question %d, to be answered at %q", number, d.ReplyTo)
		}
		_, err = q.CompleteAndPublish(ctx, []api.Receipt{d.Receipt}, []api.Message{d.Reply([]byte("re " + string(d.Value)))})
		return err
	})
}

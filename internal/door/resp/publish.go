package resp

import (
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

var publishCommands = []command{
	{usage: "FL.PUBLISH namespace messages [PRODUCER id sequence unanswered]", run: (*conn).publish, queue: (*transaction).queueBatch, pipelined: true},
}

func (c *conn) publish(a *arguments) error {
	s := newScratch()
	defer s.recycle()
	namespace, size := a.string(), a.messages(s)
	var producer broker.RequestID
	if a.option("PRODUCER") {
		producer = broker.RequestID{ID: a.uint64(), Sequence: a.uint64(), Unanswered: a.uint64()}
		if producer.ID == 0 || producer.Unanswered == 0 || producer.Unanswered > producer.Sequence {
			a.fail("a producer's numbers start at 1, and unanswered is at most sequence")
		}
	}
	if err := a.finish(); err != nil {
		return err
	}
	c.replyWhenApplied(c.session.Publish(c.ctx(), namespace, s.messages, producer), size+s.weight(), (*wire.Writer).Results)
	return nil
}

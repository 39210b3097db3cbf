package resp

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

var settleCommands = []command{
	{usage: "FL.COMPLETE namespace queue receipts [PUBLISH messages]", run: settle(broker.Complete), pipelined: true},
	{usage: "FL.FAIL namespace queue receipts error [FINAL] [RETRY_AFTER duration]", run: settle(broker.Fail), pipelined: true},
	{usage: "FL.RELEASE namespace queue receipts", run: settle(broker.Release), pipelined: true},
	{usage: "FL.EXTEND namespace queue receipts [duration]", run: settle(broker.Extend), pipelined: true},
}

func settle(verb broker.Verb) func(*conn, *arguments) error {
	return func(c *conn, a *arguments) error {
		s := newScratch()
		defer s.recycle()
		namespace, queue := a.string(), a.string()
		a.receipts(s)
		settlement, size, write := broker.Settlement{Verb: verb, Receipts: s.receipts}, 0, answerOK
		switch {
		case verb == broker.Complete && a.option("PUBLISH"):
			size = a.messages(s)
			settlement.Publish, write = s.messages, (*wire.Writer).Results
		case verb == broker.Fail:
			settlement.Failure = a.failure()
			size = len(settlement.Failure.Error)
		case verb == broker.Extend:
			settlement.Lease = a.duration()
		}
		if err := a.finish(); err != nil {
			return err
		}
		c.replyWhenApplied(c.session.Settle(c.ctx(), namespace, queue, settlement), size+s.weight(), write)
		return nil
	}
}

func (a *arguments) failure() api.Failure {
	failure := api.Failure{Error: a.string()}
	for {
		switch {
		case a.option("FINAL"):
			failure.Final = true
		case a.option("RETRY_AFTER"):
			if !a.more() {
				a.fail("RETRY_AFTER lacks its duration")
			}
			failure.RetryAfter = a.duration()
		default:
			return failure
		}
	}
}

func answerOK(w *wire.Writer, _ []api.PublishResult) { w.Status("OK") }

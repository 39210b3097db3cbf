package resp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// Redis's transactions, for the commands that publish: EXEC makes one batch of them.
var transactionCommands = []command{
	{usage: "MULTI", run: (*conn).multi, pipelined: true, neverQueued: true},
	{usage: "EXEC", run: (*conn).exec, pipelined: true, neverQueued: true},
	{usage: "DISCARD", run: (*conn).discard, pipelined: true, neverQueued: true},
	{usage: "WATCH key [key...]", run: refuseWatch},
	{usage: "UNWATCH", run: refuseWatch},
}

// queuedWeight is about what a queued command or message holds beyond its own bytes.
const queuedWeight = 256

var errExecAbort = &api.Error{Code: "execabort", Message: "Transaction discarded because of previous errors."}

// transaction is what a connection has queued since MULTI.
type transaction struct {
	// aborted makes EXEC fail. Nothing is kept from then on.
	aborted bool
	// home is the connection's namespace, and namespace that of the messages.
	home, namespace string
	messages        []api.Message
	commands        []queued
	bytes           int
	account         budget.Account
}

// queued is a command that has added count messages, and that answers from their results.
type queued struct {
	count int
	write answer
}

func (c *conn) multi(*arguments) error {
	if c.transaction != nil {
		c.reply().Error(errors.New("MULTI calls can not be nested")) // which, as in Redis, aborts nothing
		return nil
	}
	c.transaction = &transaction{home: c.homeName, account: budget.Account{Pool: c.server.broker.Buffers(), Holder: c.out.Holder()}}
	return c.ok(nil)
}

func (c *conn) exec(*arguments) error {
	t := c.transaction
	if t == nil {
		return errors.New("EXEC without MULTI")
	}
	defer c.endTransaction()
	if t.aborted {
		return errExecAbort
	}
	commands, namespace := t.commands, cmp.Or(t.namespace, t.home)
	write := func(w *wire.Writer, results []api.PublishResult) {
		w.Array(len(commands))
		for _, command := range commands {
			command.write(w, results[:command.count])
			results = results[command.count:]
		}
	}
	if to, here := c.server.broker.Enter(namespace, uint64(c.id)); !here {
		return c.forwardTransaction(t, namespace, to, write)
	}
	if err := c.pace(namespace, len(t.messages)); err != nil {
		return err
	}
	c.replyWhenApplied(c.session.Publish(c.ctx(), namespace, t.messages, broker.RequestID{}), t.weight(), write)
	return nil
}

func (c *conn) discard(*arguments) error {
	if c.transaction == nil {
		return errors.New("DISCARD without MULTI")
	}
	c.endTransaction()
	return c.ok(nil)
}

func refuseWatch(*conn, *arguments) error {
	return errors.New("WATCH and UNWATCH are not supported, as there are no keys: use MULTI and EXEC without them")
}

func (c *conn) endTransaction() {
	if c.transaction != nil {
		c.transaction.account.Close()
		c.transaction = nil
	}
}

// abortTransaction follows every command that is refused.
func (c *conn) abortTransaction() {
	if c.transaction != nil {
		c.endTransaction()
		c.transaction = &transaction{aborted: true}
	}
}

// enqueue takes the place of running a command after MULTI.
func (c *conn) enqueue(cmd *command, words [][]byte) error {
	t := c.transaction
	if cmd.queue == nil {
		return fmt.Errorf("'%s' cannot be in a transaction, which takes only PUBLISH, MSG.PUSH.TOPIC, MSG.PUSH.CONSUMER, FL.PUBLISH, PING and ECHO: send it without MULTI", strings.ToLower(string(words[0])))
	}
	if t.aborted {
		c.reply().Status("QUEUED")
		return nil
	}
	for _, word := range words[1:] {
		t.bytes += len(word)
	}
	if err := t.checkRoom(c.server.broker.Limits()); err != nil {
		return err
	}
	a := &arguments{ctx: c.ctx(), usage: cmd.usage}
	for _, word := range words[1:] {
		a.rest = append(a.rest, append([]byte{}, word...)) // the reader's buffer moves, and an empty value is not null
	}
	before := len(t.messages)
	write, err := cmd.queue(t, a)
	if err != nil {
		return err
	}
	t.commands = append(t.commands, queued{len(t.messages) - before, write})
	if err := t.checkRoom(c.server.broker.Limits()); err != nil {
		return err
	}
	c.reply().Status("QUEUED")
	return nil
}

func (t *transaction) weight() int { return t.bytes + queuedWeight*(len(t.commands)+len(t.messages)) }

func (t *transaction) checkRoom(limits api.Limits) error {
	switch {
	case t.bytes > limits.RequestBytes:
		return api.ErrTooLarge.Withf("the transaction is past the limit of %d bytes: split it", limits.RequestBytes)
	case max(len(t.commands), len(t.messages)) > wire.MaxBatch:
		return api.ErrTooLarge.Withf("the transaction is past the limit of %d commands or messages: split it", wire.MaxBatch)
	}
	return t.account.Await(context.Background(), int64(t.weight()))
}

func (t *transaction) add(namespace string, messages ...api.Message) error {
	namespace = cmp.Or(namespace, api.DefaultNamespace)
	if t.namespace != "" && t.namespace != namespace {
		return api.ErrInvalid.Withf("a transaction cannot publish to both namespace %.64q and %.64q: make one for each", t.namespace, namespace)
	}
	t.namespace, t.messages = namespace, append(t.messages, messages...)
	return nil
}

func (p publisher) queue(t *transaction, a *arguments) (answer, error) {
	target, value := a.string(), a.bytes()
	if p == pushToConsumer && target == "" {
		return nil, errNoConsumer
	}
	write := func(w *wire.Writer, results []api.PublishResult) { p.writeResult(w, &results[0]) }
	return write, t.add(t.home, p.message(target, value))
}

func (t *transaction) queueBatch(a *arguments) (answer, error) {
	var s scratch
	namespace := a.string()
	a.messages(&s)
	if a.option("PRODUCER") {
		a.fail("PRODUCER cannot be in a transaction, so give the messages dedup ids")
	}
	if err := a.finish(); err != nil {
		return nil, err
	}
	return (*wire.Writer).Results, t.add(namespace, s.messages...)
}

func (t *transaction) queuePing(a *arguments) (answer, error) {
	if a.more() {
		return t.queueEcho(a)
	}
	return func(w *wire.Writer, _ []api.PublishResult) { w.Status("PONG") }, nil
}

func (*transaction) queueEcho(a *arguments) (answer, error) {
	text := a.bytes()
	return func(w *wire.Writer, _ []api.PublishResult) { w.Bulk(text) }, a.finish()
}

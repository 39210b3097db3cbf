package resp

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// command is a row of the table of commands.
type command struct {
	// usage is the name and the arguments, such as "FL.PULL namespace queue
	// [LIMIT n]". Those before the first bracket are required, and only a
	// command that has a bracket takes more.
	usage string
	// run either writes one reply or returns an error.
	run func(*conn, *arguments) error
	// pipelined lets the command run while earlier proposals are under way,
	// because it is ordered behind them or does not look at the broker.
	pipelined bool
	// batches marks one that joins a [publishBatch], which answers for it.
	batches bool
	// lone is set for a publish that may be a lone one. It reads the command as that, to a namespace, and reports whether it is.
	lone func(*conn, *arguments, string, *scratch) (lonePublish, bool)
	// beforeLogin marks the few that a client may send until it is admitted.
	beforeLogin bool
	// queue adds the command to a transaction. Without it, the command aborts
	// one, unless it is among the few that are neverQueued, and run at once.
	queue       func(*transaction, *arguments) (answer, error)
	neverQueued bool
	// seatless marks one that does not count the connection in its namespace.
	seatless bool

	// These matter when another shard runs it. One that waits ends when its client
	// goes, and one that is repeatable is never left in doubt.
	scope             scope
	waits, repeatable bool
	leaves            remnant

	required   int // arguments, by its usage
	hasOptions bool
}

// remnant is what a command leaves behind at the door that runs it.
type remnant uint8

const (
	aSequence remnant = iota + 1 // if it has a PRODUCER: the next publish must not overtake it
	aTie
	aSubscription
	noSubscription
	aListener // and then the whole connection must be at that door
	fewerChannels
)

// The native commands that carry messages or wait. All others are declared in package admin.
var nativeCommands = []command{
	{usage: "FL.PUBLISH namespace messages [PRODUCER id sequence unanswered]", run: (*conn).publish, queue: (*transaction).queueBatch, lone: loneNative, pipelined: true, leaves: aSequence},
	{usage: "FL.REQUEST namespace message [timeout]", run: (*conn).publishRequest, waits: true},
	{usage: "FL.PULL namespace queue [options]", run: (*conn).pull, waits: true},
	{usage: "FL.AWAIT namespace queue consumer wait", run: (*conn).await, waits: true, repeatable: true},
	{usage: "FL.TIE namespace queue consumer", run: (*conn).bindConsumer, pipelined: true, leaves: aTie},
	{usage: "FL.UNTIE namespace queue consumer", run: (*conn).unbindConsumer, pipelined: true},
	{usage: "FL.COMPLETE namespace queue receipts [PUBLISH messages]", run: settle(broker.Complete), pipelined: true},
	{usage: "FL.FAIL namespace queue receipts error [FINAL] [RETRY_AFTER duration]", run: settle(broker.Fail), pipelined: true},
	{usage: "FL.RELEASE namespace queue receipts", run: settle(broker.Release), pipelined: true},
	{usage: "FL.EXTEND namespace queue receipts [duration]", run: settle(broker.Extend), pipelined: true},
	{usage: "FL.TOPIC.READ namespace topic [options]", run: (*conn).readTopic, waits: true, repeatable: true},
	{usage: "FL.GROUP.POLL namespace group member [options]", run: (*conn).poll, waits: true},

	// Live messages are asked for rather than pushed. Any Redis client can do that,
	// and those that arrive during one round trip make the next batch.
	{usage: "FL.SUBSCRIBE namespace config", run: (*conn).subscribe, repeatable: true, leaves: aSubscription},
	{usage: "FL.RECEIVE [wait]", run: (*conn).receive, scope: withSubscription, waits: true, repeatable: true},
	{usage: "FL.UNSUBSCRIBE", run: func(c *conn, _ *arguments) error { c.unsubscribe(); return c.ok(nil) }, scope: withSubscription, repeatable: true, leaves: noSubscription},

	// A client alters settings by a function of its own with these, in a loop.
	{usage: "FL.QUEUE.SWAP namespace queue expected settings", run: swap[jsonform.QueueConfig](api.Broker.Queue, api.Queue.Alter)},
	{usage: "FL.TOPIC.SWAP namespace topic expected settings", run: swap[jsonform.TopicConfig](api.Broker.Topic, api.Topic.Alter)},
}

var commands map[string]*command

// The table is filled here because COMMAND, which is in it, reads it.
func init() {
	commands = index(handshakeCommands, shardCommands, nativeCommands, adminCommands(), inScope(atHome, slices.Concat(pubsubCommands, consumerCommands, msgCommands)), transactionCommands)
}

func index(families ...[]command) map[string]*command {
	byName := make(map[string]*command)
	for _, cmd := range slices.Concat(families...) {
		required, _, hasOptions := strings.Cut(cmd.usage, "[")
		words := strings.Fields(required)
		cmd.required, cmd.hasOptions = len(words)-1, hasOptions
		if cmd.scope == nowhere && len(words) > 1 && words[1] == "namespace" {
			cmd.scope = named
		}
		byName[words[0]] = &cmd
	}
	return byName
}

// dispatch runs a command. If it returns an error, no reply has been written.
func (c *conn) dispatch(words [][]byte) error {
	name, given := upper(words[0]), len(words)-1
	cmd := commands[string(name)]
	if cmd == nil || !cmd.batches || given != cmd.required {
		c.proposeBatch()
	}
	if cmd == nil || cmd.lone == nil {
		c.streak = streak{}
	}
	if cmd == nil {
		// Redis clients know an older server by these two phrases, and by ERR.
		return fmt.Errorf("unknown command '%.64s'", strings.ToLower(string(name)))
	}
	if c.refusal != nil && !cmd.beforeLogin {
		c.logRefusal(c.refusal)
		return c.refusal
	}
	if given < cmd.required || given > cmd.required && !cmd.hasOptions {
		return fmt.Errorf("wrong number of arguments for '%s' command: use %s", strings.ToLower(string(name)), cmd.usage)
	}
	to, here := c.destination(cmd, words)
	if here {
		if err := c.takeSeat(cmd, words); err != nil {
			return err
		}
	}
	if c.listener != nil {
		if err := c.admitWhileListening(name); err != nil {
			return err
		}
	}
	if c.transaction != nil && !cmd.neverQueued {
		return c.enqueue(cmd, words)
	}
	if cmd.leaves == aTie {
		c.hasTied = true
	}
	if !here && cmd.leaves != fewerChannels { // it has none, or it would be at that door
		return c.forward(cmd, words, to)
	}
	if !cmd.pipelined {
		c.awaitEarlier()
		if err := c.chargeWords(words); err != nil {
			return err
		}
	}
	c.args = arguments{ctx: c.ctx(), usage: cmd.usage, rest: words[1:]}
	err := cmd.run(c, &c.args)
	c.args = arguments{}
	return err
}

// chargeWords pays for decoding a command whose words may be JSON. The others carry messages, and pay as they unpack them.
func (c *conn) chargeWords(words [][]byte) error {
	cost := 0
	for _, word := range words {
		cost += jsonform.Footprint(word)
	}
	return c.request.Need(c.ctx(), cost)
}

// namespace takes the first argument of a native command.
func (c *conn) namespace(a *arguments) api.Broker { return c.session.Namespace(a.string()).Whole() }

// upper changes ASCII letters to capitals, in place.
func upper(word []byte) []byte {
	for i, c := range word {
		if 'a' <= c && c <= 'z' {
			word[i] = c - 'a' + 'A'
		}
	}
	return word
}

package resp

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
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
	// gathers marks one that joins a [gathering], which answers for it.
	gathers bool
	// beforeLogin marks the few that a client may send until it is admitted.
	beforeLogin bool
	// queue adds the command to a transaction. Without it, the command aborts
	// one, unless it is among the few that are neverQueued, and run at once.
	queue       func(*transaction, *arguments) (answer, error)
	neverQueued bool

	required   int // arguments, by its usage
	hasOptions bool
}

var commands map[string]*command

// The table is filled here because COMMAND, which is in it, reads it.
func init() {
	commands = index(
		handshakeCommands, publishCommands, pullCommands, settleCommands, subscribeCommands,
		readCommands, swapCommands, adminCommands(),
		pubsubCommands, consumerCommands, msgCommands, directoryCommands, transactionCommands,
	)
}

func index(families ...[]command) map[string]*command {
	byName := make(map[string]*command)
	for _, cmd := range slices.Concat(families...) {
		required, _, hasOptions := strings.Cut(cmd.usage, "[")
		words := strings.Fields(required)
		cmd.required, cmd.hasOptions = len(words)-1, hasOptions
		byName[words[0]] = &cmd
	}
	return byName
}

// dispatch runs a command. If it returns an error, no reply has been written.
func (c *conn) dispatch(words [][]byte) error {
	name, given := upper(words[0]), len(words)-1
	cmd := commands[string(name)]
	if cmd == nil || !cmd.gathers || given != cmd.required {
		c.proposeGathered()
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
	if c.listener != nil {
		if err := c.admitWhileListening(name); err != nil {
			return err
		}
	}
	if c.transaction != nil && !cmd.neverQueued {
		return c.enqueue(cmd, words)
	}
	if !cmd.pipelined {
		c.awaitProposals()
	}
	c.args = arguments{usage: cmd.usage, rest: words[1:]}
	err := cmd.run(c, &c.args)
	c.args = arguments{}
	return err
}

// namespace takes the first argument of a native command.
func (c *conn) namespace(a *arguments) api.Broker { return c.session.Namespace(a.string()) }

// upper changes ASCII letters to capitals, in place.
func upper(word []byte) []byte {
	for i, c := range word {
		if 'a' <= c && c <= 'z' {
			word[i] = c - 'a' + 'A'
		}
	}
	return word
}

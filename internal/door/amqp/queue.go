package amqp

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"maps"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/protocol/amqpform"
)

// uniqueName returns one like those that RabbitMQ gives to queues and consumers.
func uniqueName(prefix string) string {
	random := make([]byte, 16)
	rand.Read(random)
	return prefix + base64.RawURLEncoding.EncodeToString(random)
}

// queueName gives an empty one its meaning.
func (ch *channel) queueName(name string) (string, error) {
	if name == "" && ch.lastQueue == "" {
		return "", notFound.with("no previously declared queue")
	}
	return cmp.Or(name, ch.lastQueue), nil
}

// findQueue returns one that is not another connection's, or else the broker's [api.ErrNotFound] as it is.
func (c *conn) findQueue(name string) (*broker.FoundQueue, error) {
	q, err := c.guard.FindQueue(c.ctx, name)
	if err == nil && ownerOf(q) != 0 && ownerOf(q) != c.id {
		err = c.locked(name)
	}
	return q, err
}

func ownerOf(q *broker.FoundQueue) uint64 {
	if q.Declaration == nil {
		return 0
	}
	return q.Declaration.Owner
}

func (c *conn) locked(name string) error {
	return resourceLocked.with("cannot obtain exclusive access to locked %v. It could be originally declared on another connection "+
		"or the exclusive property value does not match that of the original declaration.", c.queueNamed(name))
}

// useQueue is findQueue for a method that needs the queue.
func (ch *channel) useQueue(name string) (*broker.FoundQueue, error) {
	name, err := ch.queueName(name)
	if err != nil {
		return nil, err
	}
	q, err := ch.findQueue(name)
	return q, ch.queueNamed(name).missing(err)
}

type queueDeclaration struct {
	name                                            string
	passive, durable, exclusive, autoDelete, noWait bool
	arguments                                       amqpform.Table
}

func (m *queueDeclaration) read(r *reader) {
	_, m.name = r.Short(), r.name()
	r.bits(&m.passive, &m.durable, &m.exclusive, &m.autoDelete, &m.noWait)
	m.arguments = r.Table()
}

func (m *queueDeclaration) run(ch *channel) (err error) {
	var q *broker.FoundQueue
	switch {
	case strings.HasPrefix(m.name, replyQueue):
		return ch.declareReplyQueue(m.name, m.noWait)
	case m.passive:
		q, err = ch.findQueue(m.name)
		err = ch.queueNamed(m.name).missing(err)
	default:
		q, err = m.ensure(ch)
	}
	if err == nil {
		err = ch.guard.AwaitDefinitions(ch.ctx)
	}
	if err == nil && !m.noWait {
		err = q.Gather(ch.ctx)
	}
	if err != nil {
		return err
	}
	q.NoteUse()
	ch.lastQueue = q.Name
	if !m.noWait {
		ch.send(ch.reply(queueDeclare.ok()).shortString(q.Name).count(q.Pending).count(int64(q.Consumers)))
	}
	return nil
}

func (m *queueDeclaration) ensure(ch *channel) (*broker.FoundQueue, error) {
	if err := ch.queueNamed(m.name).checkPrefix(); err != nil {
		return nil, err
	}
	if m.name == "" {
		m.name = uniqueName("amq.gen-")
	}
	declaration := machine.Declaration{Durable: m.durable && !m.exclusive, AutoDelete: m.autoDelete, Arguments: knownArguments(m.arguments)}
	if m.exclusive {
		declaration.Owner = ch.id
	}
	for {
		q, err := ch.findQueue(m.name)
		if err == nil {
			return q, ch.compareQueue(q, &declaration)
		}
		if !errors.Is(err, api.ErrNotFound) {
			return nil, err
		}
		config, err := configOf(ch.queueNamed(m.name), m.arguments)
		if err == nil {
			err = ch.declare(m.name, config, declaration)
		}
		if err != nil && !errors.Is(err, api.ErrExists) {
			return nil, err
		}
	}
}

// declare waits even if the connection ends, so that an exclusive queue is sure to end with it.
func (c *conn) declare(name string, config api.QueueConfig, declaration machine.Declaration) error {
	if c.isWide() {
		return c.guard.DeclareWideQueue(c.ctx, name, config, declaration)
	}
	q, err := c.guard.DeclareQueue(c.server.Alive, name, config, declaration)
	if err != nil || declaration.Owner == 0 {
		return err
	}
	c.exclusive[q.ID] = q
	if len(c.exclusive) > c.pruneAt { // some may have deleted themselves
		maps.DeleteFunc(c.exclusive, func(_ broker.QueueID, q *broker.FoundQueue) bool { return !q.Exists() })
		c.pruneAt = 2*len(c.exclusive) + 8
	}
	return nil
}

// compareQueue refuses a declaration that differs from the first. A queue that was made through another door
// had none, and only needs the settings that the arguments stand for.
func (c *conn) compareQueue(q *broker.FoundQueue, received *machine.Declaration) error {
	r, current := c.queueNamed(q.Name), q.Declaration
	if ownerOf(q) != received.Owner {
		return c.locked(q.Name)
	}
	if current == nil {
		return compareSettings(r, received.Arguments, q.Config)
	}
	err := cmp.Or(inequivalent(r, "durable", received.Durable, current.Durable), inequivalent(r, "auto_delete", received.AutoDelete, current.AutoDelete))
	for _, a := range queueArguments {
		err = cmp.Or(err, compareArgument(r, a.name, received.Arguments, current.Arguments))
	}
	return err
}

type purgeRequest struct {
	name   string
	noWait bool
}

func (m *purgeRequest) read(r *reader) {
	_, m.name = r.Short(), r.name()
	r.bits(&m.noWait)
}

func (m *purgeRequest) run(ch *channel) error {
	q, err := ch.useQueue(m.name)
	if err != nil {
		return err
	}
	count, err := q.Purge(ch.ctx)
	if err == nil && !m.noWait {
		ch.send(ch.reply(queuePurge.ok()).count(count))
	}
	return ch.queueNamed(q.Name).missing(err)
}

type queueDeletion struct {
	name                      string
	ifUnused, ifEmpty, noWait bool
}

func (m *queueDeletion) read(r *reader) {
	_, m.name = r.Short(), r.name()
	r.bits(&m.ifUnused, &m.ifEmpty, &m.noWait)
}

func (m *queueDeletion) run(ch *channel) error {
	name, err := ch.queueName(m.name)
	if err != nil {
		return err
	}
	q, err := ch.findQueue(name)
	if err == nil {
		err = q.Gather(ch.ctx)
	}
	var count int64
	switch {
	case err != nil:
	case m.ifEmpty && q.Pending > 0 && !ch.guard.IsWide(): // which refuses the condition itself
		err = api.ErrNotEmpty
	case m.ifUnused && q.Consumers > 0:
		err = preconditionFailed.with("%v in use", ch.queueNamed(name))
	default:
		count, err = q.Drop(ch.ctx, m.ifEmpty)
	}
	if errors.Is(err, api.ErrNotFound) {
		err = ch.guard.AwaitDefinitions(ch.ctx)
	}
	switch {
	case errors.Is(err, api.ErrNotEmpty):
		return preconditionFailed.with("%v not empty", ch.queueNamed(name))
	case err != nil:
		return err
	}
	if !m.noWait {
		ch.send(ch.reply(queueDelete.ok()).count(count))
	}
	return nil
}

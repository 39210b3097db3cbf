package amqp

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

// A script has a command on each line, and after " => " what RabbitMQ answers. A command is a verb, its words, flags,
// and NAME=VALUE pairs. "@" starts a name that is the run's own, '' is empty, and "on=2.1" chooses a connection and a channel.

// player runs commands against one broker.
type player struct {
	t               *testing.T
	address, prefix string
	conns           map[string]*amqp091.Connection
	channels        map[string]*playedChannel
	// generated is the last name that the server gave a queue, and replyTo the last that a message had.
	generated, replyTo string
	queues, exchanges  map[string]bool
}

type playedChannel struct {
	*amqp091.Channel
	closed    chan *amqp091.Error
	returns   chan amqp091.Return
	cancels   chan string
	consumers map[string]<-chan amqp091.Delivery
}

func newPlayer(t *testing.T, address string) *player {
	p := &player{
		t: t, address: address, prefix: "run-" + rand.Text()[:8] + "-", conns: map[string]*amqp091.Connection{},
		channels: map[string]*playedChannel{}, queues: map[string]bool{}, exchanges: map[string]bool{},
	}
	t.Cleanup(func() {
		for name := range p.queues {
			p.play("delete " + name)
		}
		for name := range p.exchanges {
			p.play("delete-exchange " + name)
		}
		for _, conn := range p.conns {
			conn.Close()
		}
	})
	return p
}

type command struct {
	verb  string
	words []string
	// options are those without a dash or a dot, and table the others: arguments, and with "h." headers.
	options map[string]string
	table   amqp091.Table
}

func (c *command) word(i int) string    { return append(c.words, "", "", "")[i] }
func (c *command) has(flag string) bool { return slices.Contains(c.words, flag) }

func (c *command) number(i int) int {
	n, _ := strconv.Atoi(c.word(i))
	return n
}

func (p *player) parse(line string) *command {
	fields := strings.Fields(strings.NewReplacer("@", p.prefix, "$generated", p.generated).Replace(line))
	c := &command{verb: fields[0], options: map[string]string{}}
	for _, field := range fields[1:] {
		switch name, value, paired := strings.Cut(field, "="); {
		case !paired:
			c.words = append(c.words, strings.Replace(strings.Trim(field, "'"), "$reply", p.replyTo, 1))
		case strings.ContainsAny(name, "-."):
			if c.table == nil {
				c.table = amqp091.Table{}
			}
			c.table[strings.TrimPrefix(name, "h.")] = parseValue(value)
		default:
			c.options[name] = value
		}
	}
	return c
}

func parseValue(text string) any {
	if list, ok := strings.CutPrefix(text, "["); ok {
		items := []any{}
		for item := range strings.SplitSeq(strings.TrimSuffix(list, "]"), ",") {
			items = append(items, parseValue(item))
		}
		return items
	}
	if n, err := strconv.ParseInt(text, 10, 32); err == nil {
		return int32(n)
	}
	if n, err := strconv.ParseInt(strings.TrimSuffix(text, "L"), 10, 64); err == nil {
		return n
	}
	switch text {
	case "true", "false":
		return text == "true"
	case "null":
		return nil
	}
	return strings.Trim(text, "'")
}

// channel opens one anew if it has been closed.
func (p *player) channel(on string) (*amqp091.Connection, *playedChannel) {
	name, _, _ := strings.Cut(on, ".")
	if p.conns[name] == nil || p.conns[name].IsClosed() {
		conn, err := amqp091.Dial("amqp://" + p.address)
		succeed(p.t, err)
		p.conns[name] = conn
	}
	if p.channels[on] == nil || p.channels[on].IsClosed() {
		ch := openChannel(p.t, p.conns[name])
		p.channels[on] = &playedChannel{
			ch, ch.NotifyClose(make(chan *amqp091.Error, 1)), ch.NotifyReturn(make(chan amqp091.Return, 100)),
			ch.NotifyCancel(make(chan string, 100)), map[string]<-chan amqp091.Delivery{},
		}
	}
	return p.conns[name], p.channels[on]
}

var generatedName = regexp.MustCompile(`(amq\.gen-|amq\.rabbitmq\.reply-to\.)[^\s'"]+`)

// play returns a command's answer, with the returns and the error that have come by the next round trip.
func (p *player) play(line string) string {
	c := p.parse(line)
	conn, ch := p.channel(cmp.Or(c.options["on"], "1.1"))
	answer, err := p.run(c, conn, ch)
	if err == nil && !ch.IsClosed() {
		err = ch.ExchangeDeclarePassive("amq.topic", "topic", true, false, false, false, nil)
	}
	for len(ch.returns) > 0 {
		r := <-ch.returns
		answer += fmt.Sprintf(" returned %d %s %s %q %q %s", r.ReplyCode, r.ReplyText, r.Body, r.Exchange, r.RoutingKey, showValue(r.Headers))
	}
	if _, refused := errors.AsType[*amqp091.Error](err); refused || ch.IsClosed() {
		if why := receive(p.t, ch.closed); why != nil {
			answer, err = fmt.Sprint(why.Code, " ", why.Reason), nil
		}
	}
	succeed(p.t, err)
	answer = generatedName.ReplaceAllString(strings.ReplaceAll(answer, p.prefix, "@"), "$1*")
	return cmp.Or(strings.TrimSpace(answer), "ok")
}

func (p *player) run(c *command, conn *amqp091.Connection, ch *playedChannel) (answer string, err error) {
	a, b := c.word(0), c.word(1)
	switch c.verb {
	case "queue", "passive":
		return p.declare(c, ch)
	case "await": // for what a broker does by itself, such as expiring
		for deadline := time.Now().Add(patience); ; time.Sleep(2 * time.Millisecond) {
			q, err := ch.QueueDeclarePassive(a, false, false, false, false, nil)
			if err != nil || strconv.Itoa(q.Messages) == b || time.Now().After(deadline) {
				return fmt.Sprint(q.Messages), err
			}
		}
	case "await-end": // of a queue that goes some time after its consumer
		for deadline := time.Now().Add(patience); err == nil && time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
			_, err = ch.QueueDeclarePassive(a, false, false, false, false, nil)
		}
	case "pause": // for a queue to expire, which any look at it would put off
		time.Sleep(time.Duration(c.number(0)) * time.Millisecond)
	case "exchange":
		p.exchanges[a] = true
		err = ch.ExchangeDeclare(a, b, c.has("durable"), c.has("auto-delete"), c.has("internal"), false, c.table)
	case "passive-exchange":
		err = ch.ExchangeDeclarePassive(a, b, false, false, false, false, nil)
	case "delete-exchange":
		err = ch.ExchangeDelete(a, c.has("if-unused"), false)
	case "bind":
		err = ch.QueueBind(a, c.word(2), b, false, c.table)
	case "unbind":
		err = ch.QueueUnbind(a, c.word(2), b, c.table)
	case "bind-exchange":
		err = ch.ExchangeBind(a, c.word(2), b, false, c.table)
	case "unbind-exchange":
		err = ch.ExchangeUnbind(a, c.word(2), b, false, c.table)
	case "purge":
		n, err := ch.QueuePurge(a, false)
		return fmt.Sprint(n), err
	case "delete":
		n, err := ch.QueueDelete(a, c.has("if-unused"), c.has("if-empty"), false)
		return fmt.Sprint(n), err
	case "publish":
		return p.publish(c, ch)
	case "get":
		d, ok, err := ch.Get(a, c.has("no-ack"))
		if !ok {
			return "empty", err
		}
		return fmt.Sprintf("%s left=%d", p.show(&d), d.MessageCount), err
	case "drain":
		for {
			d, ok, err := ch.Get(a, true)
			if !ok {
				return cmp.Or(answer, "empty"), err
			}
			answer += " " + string(d.Body)
		}
	case "consume":
		deliveries, err := ch.Consume(a, b, c.has("no-ack"), c.has("exclusive"), false, false, c.table)
		ch.consumers[b] = deliveries
		return "", err
	case "take":
		var shown []string
		for range c.number(1) {
			shown = append(shown, p.show(new(receive(p.t, ch.consumers[a]))))
		}
		return strings.Join(shown, "; "), nil
	case "cancel":
		err = ch.Cancel(a, false)
	case "cancelled":
		return receive(p.t, ch.cancels), nil
	case "qos":
		err = ch.Qos(c.number(0), c.number(1), c.has("global"))
	case "ack":
		err = ch.Ack(uint64(c.number(0)), c.has("multiple"))
	case "nack":
		err = ch.Nack(uint64(c.number(0)), c.has("multiple"), c.has("requeue"))
	case "reject":
		err = ch.Reject(uint64(c.number(0)), c.has("requeue"))
	case "recover":
		err = ch.Recover(c.has("requeue")) //nolint:staticcheck // clients still send it
	case "flow":
		err = ch.Flow(a == "on")
	case "confirm":
		err = ch.Confirm(false)
	case "tx":
		err = ch.Tx()
	case "commit":
		err = ch.TxCommit()
	case "rollback":
		err = ch.TxRollback()
	case "close":
		err = ch.Close()
	case "disconnect":
		err = conn.Close()
	default:
		p.t.Fatalf("no command %q", c.verb)
	}
	return "", err
}

func (p *player) declare(c *command, ch *playedChannel) (string, error) {
	declare := ch.QueueDeclare
	if c.verb == "passive" {
		declare = ch.QueueDeclarePassive
	}
	q, err := declare(c.word(0), c.has("durable"), c.has("auto-delete"), c.has("exclusive"), false, c.table)
	if err == nil {
		p.queues[q.Name] = true
	}
	if c.word(0) == "" {
		p.generated = q.Name
	}
	return fmt.Sprintf("%s messages=%d consumers=%d", q.Name, q.Messages, q.Consumers), err
}

func (p *player) publish(c *command, ch *playedChannel) (string, error) {
	priority, _ := strconv.Atoi(c.options["priority"])
	mode, _ := strconv.Atoi(c.options["mode"])
	confirm, err := ch.PublishWithDeferredConfirm(c.word(0), c.word(1), c.has("mandatory"), c.has("immediate"), amqp091.Publishing{
		Body: []byte(c.word(2)), Headers: c.table, Priority: uint8(priority), DeliveryMode: uint8(mode), Expiration: c.options["expiration"],
		UserId: c.options["user"], ReplyTo: c.options["reply"], CorrelationId: c.options["correlation"], ContentType: c.options["type"],
	})
	switch {
	case confirm == nil:
		return "", err
	case confirm.Wait():
		return "ack", err
	}
	return "nack", err
}

func (p *player) show(d *amqp091.Delivery) string {
	p.replyTo = cmp.Or(d.ReplyTo, p.replyTo)
	shown := fmt.Sprintf("%d %q %q %q", d.DeliveryTag, d.Body, d.Exchange, d.RoutingKey)
	for _, part := range []struct {
		name  string
		value any
	}{
		{"redelivered", d.Redelivered}, {"priority", d.Priority}, {"mode", d.DeliveryMode}, {"expiration", d.Expiration},
		{"user", d.UserId}, {"reply", d.ReplyTo}, {"correlation", d.CorrelationId}, {"type", d.ContentType}, {"headers", showValue(d.Headers)},
	} {
		if text := fmt.Sprint(part.value); !slices.Contains([]string{"", "0", "false", "{}"}, text) {
			shown += " " + part.name + "=" + text
		}
	}
	return shown
}

// showValue gives the type of each number, and leaves out what time it is.
func showValue(value any) string {
	var parts []string
	switch v := value.(type) {
	case amqp091.Table:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, name+":"+showValue(v[name]))
		}
		return "{" + strings.Join(parts, " ") + "}"
	case []any:
		for _, item := range v {
			parts = append(parts, showValue(item))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case time.Time:
		return "time"
	case string:
		return strconv.Quote(v)
	}
	return fmt.Sprintf("%T(%[1]v)", value)
}

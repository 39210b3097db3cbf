package resp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/socket"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/protocol/wire"
	"github.com/fanlog/fanlog/internal/storage/disk"
)

// crowd is a door that other clients keep so busy with lone publishes that it runs an event loop.
type crowd struct {
	*door
	net.Listener
	accepted sync.Map // a *watchedConn for each client's address
}

// watchedConn counts the bytes that event loops have sent on it.
type watchedConn struct {
	*socket.Conn
	sent atomic.Int64
}

func (c *watchedConn) Lend() (*socket.Loan, error) {
	loan, err := c.Conn.Lend()
	if err == nil {
		loan.Sent = &c.sent
	}
	return loan, err
}

func (c *crowd) Accept() (net.Conn, error) {
	conn, err := c.Listener.Accept()
	if err != nil {
		return nil, err
	}
	watched := &watchedConn{Conn: socket.Wrap(conn).(*socket.Conn)}
	c.accepted.Store(conn.RemoteAddr().String(), watched)
	return watched, nil
}

func openCrowd(t *testing.T) *crowd {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	c := &crowd{door: openDoorWith(t, broker.Options{Disk: &slowDisk{Disk: disk.NewMemory()}}), Listener: l}
	c.addr = l.Addr().String()
	var others sync.WaitGroup
	others.Go(func() { _ = c.Serve(c) })
	_, err = c.api.CreateQueue(t.Context(), "others", api.QueueConfig{Filters: []string{"others"}})
	must(t, err)
	ctx, accounts := t.Context(), c.api.Accounts()
	must(t, accounts.SetRole(ctx, "writer", api.RoleConfig{Publish: api.Rule{Default: api.Allow, Except: []string{"t/secret"}}, Subscribe: api.Rule{Default: api.Allow}}))
	must(t, accounts.CreateUsers(ctx, api.UserConfig{Name: "root", Role: "admin"}))
	token := c.tokenOf("root")
	for range 2 * leastCompany {
		p := c.connect()
		must(t, p.do("AUTH", token).Err())
		others.Go(func() {
			for err := error(nil); err == nil && ctx.Err() == nil; _, err = p.in.ReadReply() {
				_, _ = p.Write([]byte(frame("PUBLISH", "others", "x")))
			}
		})
	}
	t.Cleanup(func() {
		l.Close()
		others.Wait()
	})
	return c
}

func (c *crowd) tokenOf(user string) string {
	token, err := c.api.Accounts().CreateToken(c.t.Context(), user, "")
	must(c.t, err)
	return token.Secret
}

// lonePeer numbers its messages, and knows those that have been stored.
type lonePeer struct {
	*peer
	user     string
	conn     *watchedConn
	producer string
	sequence int
	last     string // command
	stored   []string
}

func (c *crowd) join(user string) *lonePeer {
	must(c.t, c.api.Accounts().CreateUsers(c.t.Context(), api.UserConfig{Name: user, Role: "writer"}))
	p := &lonePeer{peer: c.connect(), user: user, producer: "7"} // an id is its user's own
	must(c.t, p.do("AUTH", c.tokenOf(user)).Err())
	conn, _ := c.accepted.Load(p.LocalAddr().String())
	p.conn = conn.(*watchedConn)
	return p
}

func (p *lonePeer) command(namespace, topic string, values ...string) string {
	p.sequence++
	n := strconv.Itoa(p.sequence)
	p.last = frame("FL.PUBLISH", namespace, packMessages(topic, values...), "PRODUCER", p.producer, n, n)
	return p.last
}

// next returns the command for a message that is to be stored.
func (p *lonePeer) next(padding int) string {
	value := fmt.Sprint(len(p.stored), strings.Repeat(" ", padding))
	p.stored = append(p.stored, value)
	return p.command(api.DefaultNamespace, "t/"+p.user, value)
}

func (p *lonePeer) result() api.PublishResult {
	p.t.Helper()
	reply := p.reply()
	must(p.t, reply.Err())
	results, err := wire.ParseResults(nil, reply.Bytes)
	must(p.t, err)
	return results[0]
}

// enterLoop publishes until an event loop has answered.
func (p *lonePeer) enterLoop() (last api.PublishResult) {
	p.t.Helper()
	must(p.t, p.SetDeadline(time.Now().Add(patience)))
	for before := p.conn.sent.Load(); p.conn.sent.Load() == before; {
		p.send(p.next(0))
		last = p.result()
	}
	return last
}

func (p *lonePeer) expectRefusal(command string, want error) {
	p.t.Helper()
	p.send(command)
	if err := p.reply().Err(); !errors.Is(err, want) {
		p.t.Fatalf("got %v; want %v", err, want)
	}
}

// checkStored expects each client's messages in the queue: once, in order, and as its user's.
func (c *crowd) checkStored(peers ...*lonePeer) {
	c.t.Helper()
	got := map[string][]string{}
	for {
		deliveries, err := c.queue.Pull(context.Background(), api.PullOptions{Limit: 1000})
		must(c.t, err)
		if len(deliveries) == 0 {
			break
		}
		for _, d := range deliveries {
			if d.Topic != "t/"+d.User {
				c.t.Fatalf("a message to %s is from %q", d.Topic, d.User)
			}
			got[d.User] = append(got[d.User], string(d.Value))
		}
	}
	for _, p := range peers {
		if !slices.Equal(got[p.user], p.stored) {
			c.t.Errorf("the queue has %d messages of %s, who had %d answered", len(got[p.user]), p.user, len(p.stored))
		}
	}
}

func TestAConnectionInAnEventLoopBehavesAsAnyOther(t *testing.T) {
	c := openCrowd(t)
	_, err := c.api.CreateQueue(t.Context(), "hidden-name", api.QueueConfig{Filters: []string{"full"}, MaxMessages: 1})
	must(t, err)
	_, err = c.api.Publish(t.Context(), api.Message{Topic: "full"})
	must(t, err)

	var peers []*lonePeer
	for name, next := range map[string]func(*lonePeer, api.PublishResult){
		"another-command": func(p *lonePeer, _ api.PublishResult) {
			if reply := p.do("ECHO", "hi"); string(reply.Bytes) != "hi" {
				p.t.Errorf("got %q", reply.Bytes)
			}
		},
		"inline": func(p *lonePeer, _ api.PublishResult) {
			p.stored = append(p.stored, "typed")
			p.send("PUBLISH t/inline typed\r\n")
			must(p.t, p.reply().Err())
		},
		"redis": func(p *lonePeer, _ api.PublishResult) {
			p.stored = append(p.stored, "a", "b")
			if published, pushed := p.do("publish", "t/redis", "a"), p.do("MSG.PUSH.TOPIC", "t/redis", "b"); published.Int != 0 || string(pushed.Bytes) != crimsonOk {
				p.t.Errorf("got %+v and %+v", published, pushed)
			}
		},
		"pipeline": func(p *lonePeer, _ api.PublishResult) {
			p.send(p.next(0) + p.next(0))
			if first, second := p.result(), p.result(); first.ID == second.ID {
				p.t.Errorf("both have the id %v", first.ID)
			}
		},
		"halves": func(p *lonePeer, _ api.PublishResult) {
			command := p.next(0)
			p.send(command[:20])
			time.Sleep(10 * idleRound)
			p.send(command[20:])
			p.result()
		},
		"large": func(p *lonePeer, _ api.PublishResult) {
			p.send(p.next(3 * loneBytes))
			p.result()
		},
		"batch": func(p *lonePeer, _ api.PublishResult) {
			p.stored = append(p.stored, "a", "b")
			p.send(p.command(api.DefaultNamespace, "t/batch", "a", "b"))
			p.result()
		},
		"repeat": func(p *lonePeer, first api.PublishResult) {
			p.send(p.last)
			if again := p.result(); again != first {
				p.t.Errorf("got %+v, and at first %+v", again, first)
			}
		},
		"forbidden-topic": func(p *lonePeer, _ api.PublishResult) {
			p.expectRefusal(p.command(api.DefaultNamespace, "t/secret", "x"), api.ErrForbidden)
		},
		"forbidden-namespace": func(p *lonePeer, _ api.PublishResult) {
			p.expectRefusal(p.command("theirs", "t/forbidden-namespace", "x"), api.ErrForbidden)
		},
		"invalid": func(p *lonePeer, _ api.PublishResult) {
			p.expectRefusal(p.command(api.DefaultNamespace, "t/\xff", "x"), api.ErrInvalid)
		},
		"unwanted": func(p *lonePeer, _ api.PublishResult) {
			p.send(p.command(api.DefaultNamespace, "nowhere", "x"))
			first := p.result()
			p.send(p.command(api.DefaultNamespace, "nowhere", "x"))
			if second := p.result(); first.Stored || second.Stored {
				p.t.Errorf("got %+v and %+v", first, second)
			}
		},
		"malformed": func(p *lonePeer, _ api.PublishResult) {
			p.expectRefusal(frame("FL.PUBLISH", api.DefaultNamespace, "\x01\xff\xff"), api.ErrInvalid)
			p.enterLoop()
			p.expectRefusal(frame("FL.PUBLISH", api.DefaultNamespace, ""), api.ErrInvalid)
		},
		"full-queue": func(p *lonePeer, _ api.PublishResult) {
			p.send(p.command(api.DefaultNamespace, "full", "x"))
			if err := p.reply().Err(); !errors.Is(err, api.ErrQueueFull) || strings.Contains(err.Error(), "hidden-name") {
				p.t.Errorf("got %v", err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := c.join(name)
			p.t, peers = t, append(peers, p)
			next(p, p.enterLoop())
			p.enterLoop()
		})
	}
	c.checkStored(peers...)
}

func TestAQuotaHoldsForAConnectionThatIsAlreadyInAnEventLoop(t *testing.T) {
	c := openCrowd(t)
	p := c.join("ana")
	p.enterLoop()
	must(t, c.api.SetQuotas(t.Context(), api.Quotas{StoredBytes: 1}))
	p.expectRefusal(p.command(api.DefaultNamespace, "t/ana", "x"), api.ErrQuotaExceeded)
	c.checkStored(p)
}

func TestAConnectionInAnEventLoopEnds(t *testing.T) {
	c := openCrowd(t)
	before := c.connections()
	leaving, reset, deleted, last := c.join("leaving"), c.join("reset"), c.join("deleted"), c.join("last")

	leaving.enterLoop()
	leaving.send(leaving.next(0))
	must(t, leaving.CloseWrite())
	leaving.result()
	leaving.expectEnd()

	reset.enterLoop()
	reset.send(frame("CLIENT", "SETNAME", "x"))
	must(t, errors.Join(reset.SetLinger(0), reset.Close()))

	deleted.enterLoop()
	must(t, c.api.Accounts().DeleteUser(t.Context(), "deleted"))
	eventually(t, "three connections have ended", func() bool { return c.connections() == before+1 })

	last.enterLoop()
	must(t, c.Shutdown(t.Context()))
	last.expectEnd()
	c.checkStored(leaving, reset, deleted, last)
}

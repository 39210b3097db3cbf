package amqp

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/internal/broker"
)

func TestAnswersAreThoseThatRabbitMQHasGiven(t *testing.T) {
	playScripts(t, startDoor(t, broker.Options{}).address, false)
}

func TestAgainstRabbitMQ(t *testing.T) {
	rabbit := oracle(t)
	t.Run("scripts", func(t *testing.T) { playScripts(t, rabbit, *update) })
	t.Run("frames", func(t *testing.T) { sendBadFrames(t, rabbit) })
	ours := startDoor(t, broker.Options{}).address
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			s := scenario{T: t, Rand: rand.New(rand.NewPCG(seed, 0)), ours: newPlayer(t, ours), theirs: newPlayer(t, rabbit)}
			s.run()
		})
	}
}

func playScripts(t *testing.T, address string, rewrite bool) {
	paths, err := filepath.Glob("testdata/*.txt")
	succeed(t, err)
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			script, err := os.ReadFile(path)
			succeed(t, err)
			p, lines := newPlayer(t, address), strings.Split(string(script), "\n")
			for i, line := range lines {
				command, want, _ := strings.Cut(line, " => ")
				if line == "" || line[0] == '#' {
					continue
				}
				got := p.play(command)
				lines[i] = command + " => " + got
				if got != want && !rewrite {
					t.Errorf("%s:%d: %s\n got: %s\nwant: %s", path, i+1, command, got, want)
				}
			}
			if rewrite {
				succeed(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o644))
			}
		})
	}
}

// scenario gives both brokers the same random commands, one at a time.
type scenario struct {
	*testing.T
	*rand.Rand
	ours, theirs *player
	history      []string
	published    int
	tags         int // that the channel has given out
}

func (s *scenario) pick(choices ...string) string { return choices[s.IntN(len(choices))] }

func (s *scenario) both(format string, args ...any) string {
	command := fmt.Sprintf(format, args...)
	got, want := s.ours.play(command), s.theirs.play(command)
	s.history = append(s.history, command+" => "+want)
	if got != want {
		s.Fatalf("%s\n\nbut fanlog answers: %s", strings.Join(s.history, "\n"), got)
	}
	return want
}

var scenarioQueues = []string{"@q0", "@q1", "@q2", "@q3", "@dead"}

func (s *scenario) queue() string { return s.pick(scenarioQueues[:4]...) }

func (s *scenario) exchange() string {
	return s.pick("@direct", "@fanout", "@topic", "@topic", "@headers", "@other")
}

func (s *scenario) key(words ...string) string {
	key := []string{}
	for range s.IntN(4) {
		key = append(key, s.pick(words...))
	}
	return "'" + strings.Join(key, ".") + "'"
}

func (s *scenario) headers() string {
	return s.pick("", "h.a=1", "h.a=1L", "h.a='1'", "h.a=2", "h.a=null") + " " + s.pick("", "h.b=x", "h.b=true", "h.x-c=1")
}

func (s *scenario) binding() string {
	return fmt.Sprintf("%s %s %s", s.exchange(), s.key("a", "b", "*", "#", ""), s.pick("", s.headers()+" "+s.pick("", "x-match=any", "x-match=all", "x-match=any-with-x")))
}

func (s *scenario) declare(queue string) {
	s.both("queue %s %s %s", queue, s.pick("", "x-max-length=3", "x-max-priority=3", "x-max-priority=20"), s.pick("", "x-dead-letter-exchange=@graveyard"))
}

func (s *scenario) run() {
	s.both("exchange @graveyard fanout")
	s.both("queue @dead")
	s.both("bind @dead @graveyard ''")
	for _, kind := range []string{"direct", "fanout", "topic", "headers"} {
		s.both("exchange @%s %[1]s %s", kind, s.pick("", "", "alternate-exchange=@other"))
	}
	for _, queue := range scenarioQueues[:4] {
		s.declare(queue)
	}
	var bindings []string
	for range 250 {
		switch n := s.IntN(100); {
		case n < 14:
			bindings = append(bindings, s.pick("bind "+s.queue(), "bind "+s.queue(), "bind "+s.queue(), "bind-exchange "+s.exchange())+" "+s.binding())
			s.both("%s on=1.2", bindings[len(bindings)-1])
		case n < 18 && len(bindings) > 0:
			s.both("un%s on=1.2", bindings[s.IntN(len(bindings))])
		case n < 21:
			s.both("%s on=1.2", s.pick("delete-exchange @other", "exchange @other topic", "exchange @other fanout auto-delete"))
		case n < 60:
			s.publish()
		default:
			s.consume()
		}
	}
	s.both("close")
	for _, queue := range scenarioQueues[:4] {
		s.catchUp()
		s.both("drain %s", queue)
	}
}

func (s *scenario) publish() {
	s.published++
	route := s.pick(s.exchange()+" "+s.key("a", "b", ""), s.exchange()+" "+s.key("a", "b"), "'' "+s.queue())
	s.both("confirm on=1.3")
	s.both("publish %s m%d mandatory on=1.3 priority=%d %s %s", route, s.published, s.IntN(5)*s.IntN(5), s.headers(), s.pick("", "", "", "h.CC=[a,@q1]", "h.BCC=[b.a]"))
	s.catchUp()
}

func (s *scenario) consume() {
	tag := max(s.tags-s.IntN(3), 1)
	var answer string
	switch n := s.IntN(20); {
	case n < 9:
		if s.both("get %s %s", s.queue(), s.pick("", "", "no-ack")) != "empty" {
			s.tags++
		}
	case n < 16 && s.tags > 0:
		answer = s.both("%s %d %s", s.pick("ack", "nack", "nack", "reject"), tag, s.pick("", "multiple", "requeue", "multiple requeue"))
	case n < 17:
		s.both("recover requeue")
	case n < 18:
		s.both("purge %s", s.queue())
	case n < 19:
		queue := s.queue()
		s.both("delete %s", queue)
		s.declare(queue)
	default:
		s.stream()
	}
	if strings.HasPrefix(answer, "406") {
		s.tags = 0
	}
	s.catchUp()
}

// stream takes what a prefetch allows, on a channel whose close gives it all back.
func (s *scenario) stream() {
	var name string
	var waiting int
	queue, prefetch := s.queue(), 1+s.IntN(4)
	_, err := fmt.Sscanf(s.both("passive %s", queue), "%s messages=%d", &name, &waiting)
	succeed(s, err)
	s.both("qos %d %s on=1.4", prefetch, s.pick("0", "0 global"))
	s.both("consume %s c on=1.4", queue)
	s.both("take c %d on=1.4", min(prefetch, waiting))
	s.both("close on=1.4")
}

// catchUp waits for both brokers to have done what they do by themselves, such as sending dead letters.
func (s *scenario) catchUp() {
	for _, queue := range scenarioQueues {
		command := "passive " + queue + " on=1.5"
		for deadline := time.Now().Add(patience / 5); s.ours.play(command) != s.theirs.play(command); time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				s.both("%s", command)
			}
		}
	}
}

package mqtt

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/envelope"
	"github.com/fanlog/fanlog/internal/test/capped"
)

const retainedCount, retainedSize = 20, 100 << 10

func (r *rig) retainMany(value string) {
	for n := range retainedCount {
		must(r.Publish(r.ctx, api.Message{Topic: fmt.Sprint("r/", n), Value: []byte(strings.Repeat(value, retainedSize)), Retain: true, Envelope: envelope.New(1, nil)}))
	}
}

func (r *rig) logBytes() int64 {
	time.Sleep(time.Minute)
	return must(r.server.broker.Metrics(r.ctx, 1)).LogBytes
}

// takeRetained acknowledges all that comes, and counts the whole messages among it.
func (p *peer) takeRetained(r *rig) (whole int) {
	for id := u16(1); ; {
		r.settle()
		got := p.take()
		if len(got) == 0 {
			return whole
		}
		for _, packet := range got {
			if packet[0]&^dup == 0x30|qos1|retain && strings.HasSuffix(string(packet), strings.Repeat("x", retainedSize)) {
				whole++
			}
			p.send(puback(id))
			id++
		}
	}
}

func TestKeptSessionsShareTheirRetainedMessages(t *testing.T) {
	capped.To(t, 256<<20)
	const sessions, all = 40, retainedCount * retainedSize
	inVersions(t, func(r *rig) {
		r.retainMany("x")
		for n := range sessions {
			p := r.connect(hello{id: fmt.Sprint(n), keep: true}, false).send(parts{0x82, u16(99), props{}, "r/#", 1})
			r.settle()
			p.drop()
		}
		if got := r.logBytes(); got > all*11/10 {
			r.t.Errorf("the logs have %d bytes for %d that are retained", got, all)
		}

		r.retainMany("") // those that were given them keep them
		r.kill()
		for n := range sessions {
			if n%20 > 0 {
				r.connect(hello{id: fmt.Sprint(n)}, false).drop()
				continue
			}
			p := r.connect(hello{id: fmt.Sprint(n), keep: true}, true)
			if got := p.takeRetained(r); got != retainedCount {
				r.t.Errorf("session %d has got %d", n, got)
			}
			p.drop()
		}
		if got := r.logBytes(); got > all/10 {
			r.t.Errorf("%d bytes stay in the logs", got)
		}
	}, 4)
}

func TestCopiesThatCannotBeSharedAreMadeAsTheirClientTakesThem(t *testing.T) {
	const sessions, shared = 12, 4
	inVersions(t, func(r *rig) {
		r.retainMany("x")
		for n := range sessions {
			p := r.connect(hello{id: fmt.Sprint(n), keep: true}, false).send(parts{0x82, u16(99), props{0x0B, n + 1}, "r/#", 1})
			r.settle()
			p.drop()
		}
		if got := r.logBytes(); got > (shared*retainedCount+(sessions-shared)*4)*retainedSize {
			r.t.Errorf("the logs have %d bytes", got)
		}
		if got := r.connect(hello{id: fmt.Sprint(sessions - 1), keep: true}, true).takeRetained(r); got != retainedCount {
			r.t.Errorf("the last session has got %d", got)
		}
	}, 5)
}

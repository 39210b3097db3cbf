package broker

import (
	"context"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/auth"
)

const (
	// Events about refused logins come refusalBurst at once, and then one each refusalInterval.
	refusalBurst, refusalInterval = 200, 6 * time.Second
	// refusalWindow is how long repeats are counted before one event tells of them.
	refusalWindow  = time.Minute
	maxReasonBytes = 200
)

// refusals coalesces refused logins, so that strangers cannot fill the disk or push changes out of
// the trail. The first of a kind is recorded at once, and its repeats are counted. Past the rate,
// all kinds are counted as one.
type refusals struct {
	// record stores an event, unless there is no room for it.
	record func(context.Context, api.AuditEvent)

	mu sync.Mutex
	// repeats has each kind that has been seen in this window or the last.
	repeats map[api.AuditEvent]int
	others  int
	// repaid is when the whole burst will be allowed again.
	repaid time.Time
	timer  *time.Timer // nil while nothing is counted
}

func (b *Broker) recordRefusal(ctx context.Context, e api.AuditEvent) {
	if b.audits() {
		_ = b.shard.RecordIfRoom(b.withEvent(ctx, e)) // the login is refused all the same
	}
}

func (rs *refusals) note(ctx context.Context, r auth.Refusal) {
	reason := r.Cause.Error()
	if remedy := strings.LastIndex(reason, ": "); remedy > 0 {
		reason = reason[:remedy]
	}
	kind := api.AuditEvent{Action: "login.refuse", User: r.User, Door: r.Door, Remote: r.Remote, Detail: clip(reason, maxReasonBytes)}
	if host, _, err := net.SplitHostPort(r.Remote); err == nil {
		kind.Remote = host
	}
	if rs.count(kind) {
		kind.Count = 1
		rs.record(ctx, kind)
	}
}

// count reports whether a refusal gets an event of its own, and else counts it.
func (rs *refusals) count(kind api.AuditEvent) (first bool) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.timer == nil {
		rs.timer, rs.repeats = time.AfterFunc(refusalWindow, func() { rs.flush(context.Background(), true) }), map[api.AuditEvent]int{}
	}
	switch _, seen := rs.repeats[kind]; {
	case seen:
		rs.repeats[kind]++
	case rs.spend():
		rs.repeats[kind] = 0
		return true
	default:
		rs.others++
	}
	return false
}

// spend reports whether the rate allows another event.
func (rs *refusals) spend() bool {
	owed := max(time.Until(rs.repaid), 0) + refusalInterval
	if owed > refusalBurst*refusalInterval {
		return false
	}
	rs.repaid = time.Now().Add(owed)
	return true
}

// flush records what has been counted. With again it begins another window, if one is needed.
func (rs *refusals) flush(ctx context.Context, again bool) {
	var recording sync.WaitGroup // so that they share a commit
	for _, e := range rs.endWindow(again) {
		recording.Go(func() { rs.record(ctx, e) })
	}
	recording.Wait()
}

func (rs *refusals) endWindow(again bool) (events []api.AuditEvent) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.timer == nil {
		return nil
	}
	for kind, count := range rs.repeats {
		if count == 0 || !rs.spend() {
			rs.others += count
			delete(rs.repeats, kind)
			continue
		}
		rs.repeats[kind] = 0
		kind.Count = count
		events = append(events, kind)
	}
	if rs.others > 0 {
		events = append(events, api.AuditEvent{Action: "login.refuse", Detail: "too many kinds of refusal to list each", Count: rs.others})
	}
	rs.others = 0
	if again && len(rs.repeats) > 0 {
		rs.timer.Reset(refusalWindow)
	} else {
		rs.timer.Stop()
		rs.timer = nil
	}
	return events
}

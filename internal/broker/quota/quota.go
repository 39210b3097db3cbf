// Package quota counts what namespaces and users take of a broker, and decides who is too fast
// or has too much. The quotas themselves are the machine's, as is the count of queues.
//
// Nothing here is durable. A broker that starts, or is elected, has no connections, gives
// each rate a full burst, and measures what is stored when it is first asked.
package quota

import (
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
)

// Subject is a namespace or a user, with its quotas of the moment.
type Subject struct {
	Key
	api.Quotas
}

// Key names a namespace or a user.
type Key struct {
	IsUser bool
	Name   string
}

func (k Key) String() string {
	if k.IsUser {
		return fmt.Sprintf("user %q", k.Name)
	}
	return fmt.Sprintf("namespace %q", k.Name)
}

// Tenant is a user in a namespace. Both sets of quotas hold.
type Tenant struct{ Namespace, User Subject }

func (t *Tenant) subjects() [2]*Subject { return [2]*Subject{&t.Namespace, &t.User} }

// Ledger has an account for each subject that is active. Its zero value is ready, and is safe for concurrent use.
type Ledger struct {
	mu       sync.Mutex
	accounts map[Key]*account
	sweepAt  int // the number of accounts at which idle ones are next forgotten
	total    Counters
}

// Counters tell how often quotas have had an effect.
type Counters struct{ Throttled, Refused int64 }

type account struct {
	Counters
	bucket
	// scheduled has only the messages of schedules, which are in the other bucket too.
	scheduled   bucket
	connections int
	meter       *meter // nil until a namespace is measured
}

// account needs the lock.
func (l *Ledger) account(k Key) *account {
	if a := l.accounts[k]; a != nil {
		return a
	}
	if len(l.accounts) >= l.sweepAt {
		l.sweep()
	}
	a := new(account)
	l.accounts[Key{k.IsUser, strings.Clone(k.Name)}] = a
	return a
}

func (l *Ledger) sweep() {
	const least = 1024
	if l.accounts == nil {
		l.accounts = map[Key]*account{}
	}
	recently := time.Now().Add(-time.Second)
	maps.DeleteFunc(l.accounts, func(k Key, a *account) bool {
		return a.connections == 0 && a.paidUntil.Before(recently) && a.scheduled.paidUntil.Before(recently) && (k.IsUser || a.Counters == Counters{})
	})
	l.sweepAt = max(least, 2*len(l.accounts))
}

// refuse counts a refusal, and needs the lock.
func (l *Ledger) refuse(k Key, format string, args ...any) error {
	l.account(k).Refused++
	l.total.Refused++
	return api.ErrQuotaExceeded.Withf("%v %s", k, fmt.Sprintf(format, args...))
}

// Usage returns the part of a subject's that a ledger knows: all but what is stored, and the queues.
func (l *Ledger) Usage(k Key) api.QuotaUsage {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.accounts[k]
	if a == nil {
		return api.QuotaUsage{}
	}
	return api.QuotaUsage{Connections: a.connections, Throttled: a.Throttled, Refused: a.Refused}
}

// Total sums up all subjects' counters.
func (l *Ledger) Total() Counters {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.total
}

// Connect counts a connection, unless it is one too many. Those that have no quota
// are counted too, since they may be given one.
func (l *Ledger) Connect(s Subject) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.account(s.Key)
	if s.Connections > 0 && a.connections >= s.Connections {
		return l.refuse(s.Key, "has reached its quota of %s: close one, or have an admin raise the quota", plural.Count(s.Connections, "connection"))
	}
	a.connections++
	return nil
}

// Disconnect undoes Connect.
func (l *Ledger) Disconnect(k Key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.account(k).connections--
}

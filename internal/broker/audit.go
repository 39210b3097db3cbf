package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/rules/setting"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// An administrative change is proposed under a context that audit has returned, which
// makes its event part of the same operation. A test finds any that is not.

// maxDetailBytes bounds an event's detail.
const maxDetailBytes = 2 << 10

var errSystemNamespace = api.ErrForbidden.Withf("namespace %q holds the audit trail, which only the broker writes: "+
	"read it, or forward it through a queue", api.SystemNamespace)

// mayWrite refuses what could add to the audit trail or take from it.
func (n namespace) mayWrite() error {
	if n.name == api.SystemNamespace {
		return errSystemNamespace
	}
	return nil
}

// auditTrail returns the settings of the trail's topic, or zero if none is kept.
func (o *Options) auditTrail() (api.TopicConfig, error) {
	if o.Audit == nil {
		return api.TopicConfig{}, nil
	}
	bytes := int64(1 << 30)
	if o.Memory {
		bytes = 16 << 20
	}
	config := api.TopicConfig{Partitions: 1, Retention: cmp.Or(o.Audit.Retention, 90*24*time.Hour), RetentionBytes: cmp.Or(o.Audit.RetentionBytes, bytes)}
	config, err := setting.ResolveTopic(config, setting.Topic.Defaults(), o.Limits)
	if err != nil {
		return config, fmt.Errorf("audit: %w", err)
	}
	return config, nil
}

// audits reports whether events are recorded. Format 1 has no room for them.
func (b *Broker) audits() bool { return b.options.Audit != nil && b.shard.Format() >= format.V2 }

// withEvent returns the context under which an event is recorded.
func (b *Broker) withEvent(ctx context.Context, e api.AuditEvent) context.Context {
	e.Time, e.Detail = b.Now().UTC(), clip(e.Detail, maxDetailBytes)
	value, _ := json.Marshal(jsonform.AuditEvent(e)) // text, a number and the present cannot fail
	return b.withEncodedEvent(ctx, api.AuditTopic+"/"+strings.ReplaceAll(e.Action, ".", "/"), value)
}

func (b *Broker) withEncodedEvent(ctx context.Context, topic string, value []byte) context.Context {
	return shard.WithAudit(ctx, &shard.Audit{
		Event: machine.AuditEvent{Topic: topic, Value: value, Trail: b.options.trail},
		Announce: func(p *machine.Published) {
			select {
			case b.trail.wake <- struct{}{}:
			default:
			}
			if rest := b.announce(api.SystemNamespace, p, 0); rest != nil {
				rest(func() {})
			}
		},
	})
}

// audit returns the context for a change by a client. What the broker does by itself has no identity, and no event.
func (b *Broker) audit(ctx context.Context, who *auth.Identity, e api.AuditEvent) context.Context {
	if who == nil || !b.audits() {
		return ctx
	}
	e.User = who.User()
	e.Door, e.Remote = who.Origin()
	if rights, err := who.Rights(); err == nil {
		e.Role = rights.Name()
	}
	return b.withEvent(ctx, e)
}

func (n namespace) audit(ctx context.Context, action, name, detail string) context.Context {
	return n.b.audit(ctx, n.who, api.AuditEvent{Action: action, Namespace: n.name, Name: name, Detail: detail})
}

func (h accountsHandle) audit(ctx context.Context, action, name, detail string) context.Context {
	return h.b.audit(ctx, h.who, api.AuditEvent{Action: action, Name: name, Detail: detail})
}

// auditSettings is audit, with the settings in which two configs differ. A push is only named, since its URL may be a secret too.
func (q queueHandle) auditSettings(ctx context.Context, action string, from, to api.QueueConfig) context.Context {
	if !q.b.audits() {
		return ctx
	}
	names := setting.Queue.Differences(&from, &to)
	to.Push = api.Push{}
	return q.audit(ctx, action, q.name, describeSettings(names, jsonform.FromQueueConfig(to)))
}

func (h topicHandle) auditSettings(ctx context.Context, action string, from, to api.TopicConfig) context.Context {
	if !h.b.audits() {
		return ctx
	}
	return h.audit(ctx, action, h.name, describeSettings(setting.Topic.Differences(&from, &to), jsonform.FromTopicConfig(to)))
}

// describeSettings lists some fields of a shape, each with its value if it has one.
func describeSettings[Shape any](names []string, shape Shape) string {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal([]byte(describe(shape)), &fields) // without them, the names will do
	names = slices.Clone(names)
	for i, name := range names {
		if value, shown := fields[name]; shown {
			names[i] += "=" + clip(string(value), maxDetailBytes/4)
		}
	}
	return strings.Join(names, " ")
}

// describe writes a shape as JSON, for an event's detail.
func describe[Shape any](shape Shape) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // ">" is a wildcard
	_ = encoder.Encode(shape)    // an event is worth having without its detail
	return strings.TrimPrefix(strings.TrimSpace(text.String()), "{}")
}

// describeUsers tells of a password only that it is set.
func describeUsers(users []api.UserConfig) (name, detail string) {
	var parts []string
	for i, bytes := 0, 0; i < len(users) && bytes < maxDetailBytes; i++ {
		u, part := users[i], ""
		if len(users) > 1 {
			part = fmt.Sprintf("%q", u.Name)
		}
		if u.Role != "" {
			part += fmt.Sprintf(" role=%q", u.Role)
		}
		if u.Password+u.PasswordHash != "" {
			part += " new password"
		}
		parts, bytes = append(parts, strings.TrimSpace(part)), bytes+len(part)
	}
	if len(users) == 1 {
		return users[0].Name, parts[0]
	}
	return "", fmt.Sprintf("%d users: %s", len(users), strings.Join(parts, ", "))
}

func clip(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	return strings.ToValidUTF8(text[:bytes], "") + "…"
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

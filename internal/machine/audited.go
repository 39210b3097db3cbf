package machine

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// AuditedOp applies another operation and, unless that is refused, adds an event to the audit
// trail. So neither is ever stored without the other. Its result is the other's, and Recorded.
type AuditedOp struct {
	// Op is nil for an event that goes with no change of the state.
	Op    Op
	Event AuditEvent
}

// AuditEvent is a message for the audit trail.
type AuditEvent struct {
	Topic string
	Value []byte
	// Trail is the settings that the trail's topic is to have.
	Trail api.TopicConfig
}

func (op *AuditedOp) code(c *codec.Coder) {
	codec.String(c, &op.Event.Topic)
	codec.Bytes(c, &op.Event.Value)
	codeTopicConfig(c, &op.Event.Trail)
	changes := op.Op != nil
	codec.Bool(c, &changes)
	if changes {
		codeOp(c, &op.Op)
	}
}

func (op *AuditedOp) messages() *PublishOp { return MessagesOf(op.Op) }

func (op *AuditedOp) apply(m *Machine) error {
	if op.Op != nil {
		if err := m.apply(op.Op); err != nil {
			return err
		}
	}
	m.result.Recorded = m.record(&op.Event)
	return nil
}

// record publishes an event. If a full queue refuses it, the log alone gets it.
func (m *Machine) record(e *AuditEvent) *Published {
	trail := m.ensureTrail(e.Trail)
	builder := record.Builders.Get().(*record.Builder)
	defer record.Builders.Put(builder)
	builder.Reset()
	builder.Add(&record.Record{Topic: e.Topic, Value: e.Value})
	published := &Published{publication: publication{PublishOp: &PublishOp{
		Namespace: NamespaceRef{Name: api.SystemNamespace},
		Count:     1,
		Parts:     []Part{{Source: trail.source(0), Body: builder.AppendBody(nil, api.CompressionNone)}},
	}}}
	if m.publishAll([]*Published{published}) != nil {
		m.serial++
		m.appendParts(trail.namespace, &published.publication)
		m.describe(&published.publication, published.Results)
	}
	return published
}

// ensureTrail makes the topic with its first event, so that a broker without any pays nothing.
func (m *Machine) ensureTrail(config api.TopicConfig) *topicState {
	s, _ := m.ensureNamespace(NamespaceRef{Name: api.SystemNamespace}) // which no limit refuses
	trail, exists := s.topics.Get(api.AuditTopic)
	if !exists {
		m.lastLog++
		trail = &topicState{id: m.lastLog, name: api.AuditTopic, namespace: s}
	}
	if trail.config != config {
		m.openTopic(trail, config)
	}
	return trail
}

package brokertest

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/fanlog/fanlog/api"
)

const (
	withID      = `{"type":"object","properties":{"id":{"type":"integer"}},"required":["id"]}`
	withNote    = `{"type":"object","properties":{"id":{"type":"integer"},"note":{"type":"string"}},"required":["id"]}`
	needingNote = `{"type":"object","properties":{"id":{"type":"integer"},"note":{"type":"string"}},"required":["id","note"]}`
)

func TestSchemaVersionsAreNumberedOnceAndKept(t *testing.T) {
	eachDurable(t, func(b *rig) {
		schemas := b.Schemas()
		first := must(schemas.Register(ctx, "orders", withID))
		b.want("first", first, api.Schema{ID: 1, Subject: "orders", Version: 1, Schema: withID})
		b.want("a repeat, spaced otherwise", must(schemas.Register(ctx, "orders", strings.ReplaceAll(withID, ",", ",\r\n "))), first)
		second := must(schemas.Register(ctx, "orders", withNote))
		b.want("latest", must(schemas.Get(ctx, "orders", api.Latest)), second)
		check(schemas.DeleteVersion(ctx, "orders", 2))
		b.restart(0)

		schemas = b.Schemas()
		b.refused(errorOf(schemas.ByID(ctx, second.ID)), api.ErrNotFound)
		b.refused(errorOf(schemas.Get(ctx, "orders", 2)), api.ErrNotFound, "orders", "2")
		b.want("by id", must(schemas.ByID(ctx, 1)), first)
		b.want("third", must(schemas.Register(ctx, "orders", withNote)), api.Schema{ID: 3, Subject: "orders", Version: 3, Schema: withNote})
		b.want("versions", must(schemas.Versions(ctx, "orders")), []int{1, 3})
		b.want("subjects", must(schemas.Subjects(ctx)), []string{"orders"})
		b.want("deleted", must(schemas.DeleteSubject(ctx, "orders")), []int{1, 3})
		b.restart(0)
		b.refused(errorOf(b.Schemas().Versions(ctx, "orders")), api.ErrNotFound)
	})
}

func TestCompatibilityModeDecidesWhatMayFollow(t *testing.T) {
	each(t, func(b *rig) {
		schemas := b.Schemas()
		b.want("default", must(schemas.Config(ctx, "any")), api.SchemaConfig{Compatibility: api.CompatibilityBackward})
		for mode, fits := range map[api.Compatibility]bool{
			api.CompatibilityBackward: false, api.CompatibilityFull: false, api.CompatibilityForward: true, api.CompatibilityNone: true,
		} {
			subject := string(mode)
			check(schemas.SetConfig(ctx, subject, api.SchemaConfig{Compatibility: mode}))
			must(schemas.Register(ctx, subject, withNote))
			b.want("checked under "+subject, len(must(schemas.Check(ctx, subject, api.Latest, needingNote))) == 0, fits)
			if _, err := schemas.Register(ctx, subject, needingNote); fits {
				check(err)
			} else {
				b.refused(err, api.ErrIncompatibleSchema, "note")
			}
		}
	})
}

func TestValidationAtPublishNamesTheField(t *testing.T) {
	eachDurable(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{Filters: []string{"orders/#"}})
		must(b.Schemas().Register(ctx, "orders", withID))
		must(b.Schemas().Register(ctx, "orders/notes", `{"type":"string"}`))
		b.send("orders/eu", "unchecked")
		check(b.Schemas().SetConfig(ctx, "", api.SchemaConfig{Validate: true}))
		bad := []api.Message{{Topic: "orders", Value: []byte(`{"id":1}`)}, {Topic: "orders/eu/created", Value: []byte(`{"id":"one"}`)}}
		for range 2 {
			b.refused(errorOf(b.PublishBatch(ctx, bad)), api.ErrSchemaViolation, "id", "orders")
			b.restart(0)
		}
		b.refused(errorOf(q.CompleteAndPublish(ctx, receipts(q.take("unchecked")), bad)), api.ErrSchemaViolation)
		b.send("orders/eu", `{"id":1}`)
		b.send("orders/notes/x", `"text"`)
		b.send("ordersx", "not covered")
		check(b.Schemas().SetConfig(ctx, "orders", api.SchemaConfig{}))
		b.send("orders/eu", "free")
		q.takeAll(`{"id":1} "text" free`)
	})
}

func TestConcurrentRegistrationsEachGetAVersion(t *testing.T) {
	each(t, func(b *rig) {
		var all sync.WaitGroup
		for i := range 10 {
			all.Go(func() {
				if _, err := b.Schemas().Register(ctx, "t", fmt.Sprintf(`{"title":"%d"}`, i/2)); err != nil {
					b.t.Error(err)
				}
			})
		}
		all.Wait()
		b.want("versions", must(b.Schemas().Versions(ctx, "t")), []int{1, 2, 3, 4, 5})
	})
}

func TestBadSchemasAreRefused(t *testing.T) {
	each(t, func(b *rig) {
		schemas := b.Schemas()
		for _, text := range []string{``, `{`, `{"type":"colour"}`, `{"$ref":"other.json"}`} {
			b.refused(errorOf(schemas.Register(ctx, "t", text)), api.ErrInvalid)
		}
		b.refused(errorOf(schemas.Register(ctx, "", withID)), api.ErrInvalid, "subject")
		b.refused(schemas.SetConfig(ctx, "t", api.SchemaConfig{Compatibility: "sideways"}), api.ErrInvalid, "sideways", "backward")
		b.refused(errorOf(schemas.DeleteSubject(ctx, "t")), api.ErrNotFound)
		b.want("subjects", len(must(schemas.Subjects(ctx))), 0)
	})
}

func TestSchemasOfAnyTypeValidateValuesByTheirPrefix(t *testing.T) {
	eachDurable(t, func(b *rig) {
		avro := func(text string, references ...api.SchemaReference) api.SchemaSource {
			return api.SchemaSource{Type: api.SchemaAvro, Schema: text, References: references}
		}
		schemas := b.Schemas()
		check(schemas.SetConfig(ctx, "", api.SchemaConfig{Compatibility: api.CompatibilityBackwardTransitive, Validate: true}))
		tag := must(schemas.RegisterSource(ctx, "tag", avro(`{"type":"enum","name":"Tag","symbols":["NEW"]}`)))
		first := avro(`["Tag"]`, api.SchemaReference{Name: "Tag", Subject: "tag", Version: 1})
		b.want("ids", []int{tag.ID, must(schemas.RegisterSource(ctx, "orders-value", first)).ID}, []int{1, 2})
		must(schemas.RegisterSource(ctx, "orders-value", avro(`["Tag","int"]`, first.References...)))
		must(schemas.Register(ctx, "users-value", withID))
		b.restart(0)

		schemas = b.Schemas()
		b.want("source", must(schemas.Source(ctx, 2)), first)
		b.want("the same schema elsewhere", must(schemas.RegisterSource(ctx, "refunds-value", first)).ID, 2)
		must(schemas.Register(ctx, "api-key", withID))
		must(schemas.Register(ctx, "refunds-value-value", withID))
		b.want("checked", len(must(schemas.CheckSource(ctx, "orders-value", api.Latest, avro(`"int"`)))), 1)
		b.refused(schemas.DeleteVersion(ctx, "tag", 1), api.ErrNotEmpty, "refers")
		for _, c := range [][3]string{
			{"orders/eu", "\x00\x00\x00\x00\x02\x00\x00"},
			{"orders", "\x00\x00\x00\x00\x03\x02\x0e"},
			{"orders", "\x00\x00\x00\x00\x02\x02\x0e", "version 1"},
			{"orders", "\x00\x00\x00\x00\x01\x00", "schema 1"},
			{"orders", "\x02\x0e", "serializer"},
			{"users", "{}", "id"},
			{"users", `{"id":1}`},
			{"api", "keys are not validated"},
			{"api-key", "{}", "id"},
			{"refunds-value", `{"id":1}`},
			{"users-value", "\x00\x00\x00\x00\x04" + `{"id":1}`},
			{"users-value", "\x00\x00\x00\x00\x04{}", "id"},
		} {
			if _, err := b.Publish(ctx, api.Message{Topic: c[0], Value: []byte(c[1])}); c[2] == "" {
				check(err)
			} else {
				b.refused(err, api.ErrSchemaViolation, c[2])
			}
		}
	})
}

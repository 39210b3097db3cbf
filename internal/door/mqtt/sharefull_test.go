package mqtt

import (
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
)

func TestAMemberOfQoS2WaitsForTheBytesOfItsSession(t *testing.T) {
	inVersions(t, func(r *rig) {
		r.connect(kept, false).subscribe(group, 2).drop()
		ok(must(r.Queue(r.ctx, "mqtt:d")).Alter(r.ctx, func(c *api.QueueConfig) error {
			c.MaxBytes = 1500
			return nil
		}))
		value := strings.Repeat("x", 1000)
		for range 3 {
			r.publish("t", value)
		}
		p := r.connect(kept, true)
		r.settle()
		p.expect(publish(qos2, "t", 1, raw(value))).send(pubrec(1))
		r.settle()
		p.expect(pubrel(1), publish(qos2, "t", 2, raw(value)))
	})
}

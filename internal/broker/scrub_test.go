package broker_test

import (
	"bytes"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/storage/disk"
)

func TestTheScrubFindsDamageBeforeAReaderAndRestsLongerAndLonger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const name = "logs/orders@2/0/00000000000000000000.log"
		m := newHost(t, broker.Options{})
		r := m.open()
		r.createOrders(api.TopicConfig{}, api.QueueConfig{})
		r.publishEach(0, 100, 100)
		pass(10 * time.Second)
		segment, file := must(disk.ReadFile(m.disk, name)), must(m.disk.Open(name))
		at := bytes.Index(segment, label(49))
		must(file.WriteAt([]byte{segment[at] ^ 1}, int64(at)))
		pass(time.Minute)
		if first := must(r.Status(r.ctx)).Attention[0]; first.Kind != api.ConcernDamage || first.Messages != 1 {
			t.Errorf("the first concern is %+v", first)
		}

		must(file.WriteAt(segment[at:at+1], int64(at)))
		pass(24 * time.Hour)
		if got := r.broker.Shard().Integrity(); got.Found != 1 || len(got.Left) > 0 || got.Scrubs < 24 || got.Scrubs > 40 {
			t.Errorf("a day after the byte was put back, the broker has %+v", got)
		}
	})
}

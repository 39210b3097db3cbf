package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/fanlog/fanlog/bench/contestant"
)

var mqttServers = []*contestant.Contestant{contestant.FanlogMQTT, contestant.NATSMQTT, contestant.Mosquitto}

func mqttRows(s settings) []row {
	var rows []row
	for qos, kind := range []string{"QoS 0", "QoS 1, sessions that are kept"} {
		for _, subscribers := range []int{1, 10} {
			w := batches()
			w.Live, w.publishers, w.Readers = qos == 0, 1, subscribers
			entries := aim(each(deliveryRate(w, liveWindow), mqttServers...), target{goal: []float64{1.5, 4}[qos]}, mqttServers[1:]...)
			for i := 0; w.Live && i < len(entries); i++ {
				entries[i].durability = contestant.NATS.Durability
			}
			name, title := fmt.Sprintf("mqtt-qos%d-%d", qos, subscribers), fmt.Sprintf("MQTT %s: 1 to %d, in deliveries", kind, subscribers)
			rows = append(rows, row{name, title, perSecond, entries})
		}
	}
	heap := func(name, what string, n int64, limit float64, create func(context.Context, *trial, int64) error) row {
		m := func(ctx context.Context, t *trial) (result, error) {
			return t.heapEach(n, func() error { return create(ctx, t, n) })
		}
		title := fmt.Sprintf("live heap for each of %s %s", count(n), what)
		return row{name, title, memorySize, []entry{{contestant: contestant.FanlogMQTT, hosted: true, measure: m, limit: limit}}}
	}
	return append(rows,
		heap("mqtt-idle", "idle MQTT connections, each subscribed", s.size(10_000), 0, connectIdle),
		heap("mqtt-offline", "offline MQTT sessions", s.size(100_000), 1<<10, leaveSessions),
		heap("mqtt-retained", "retained messages", s.size(1_000_000), 0, retainMessages))
}

// eachDevice connects devices with sessions that are kept, subscribes each to a
// filter of its own, and hands it to then.
func eachDevice(ctx context.Context, t *trial, devices int64, then func(n int64, c *contestant.MQTT) error) error {
	return concurrently(ctx, devices, func(n int64) error {
		c, err := contestant.DialMQTT(ctx, t.server.Address, fmt.Sprint("device-", n))
		if err != nil {
			return err
		}
		return cmp.Or(c.Subscribe(fmt.Sprintf("commands/%d/#", n), 1), then(n, c))
	})
}

func connectIdle(ctx context.Context, t *trial, devices int64) error {
	conns := make([]*contestant.MQTT, devices)
	err := eachDevice(ctx, t, devices, func(n int64, c *contestant.MQTT) error {
		conns[n] = c
		return nil
	})
	for _, c := range conns {
		if c != nil {
			t.conns = append(t.conns, c)
		}
	}
	return err
}

func leaveSessions(ctx context.Context, t *trial, devices int64) error {
	return eachDevice(ctx, t, devices, func(_ int64, c *contestant.MQTT) error { return c.Leave() })
}

// retainMessages also reads back those of one topic in each batch, by a filter.
func retainMessages(ctx context.Context, t *trial, messages int64) error {
	c, err := contestant.DialMQTT(ctx, t.server.Address, "")
	if err != nil {
		return err
	}
	defer c.Close()
	topics := make([]string, batchSize)
	for site := range messages / batchSize {
		for i := range topics {
			topics[i] = fmt.Sprintf("sites/%d/sensors/%d", site, i)
		}
		if err := c.Retain(topics, fillerFor(0, uint32(site), valueSize)); err != nil {
			return err
		}
	}
	if err := c.Subscribe("sites/+/sensors/7", 0); err != nil {
		return err
	}
	return drain(ctx, c.Read, func(m contestant.Received) error {
		if len(m.Value) != valueSize-stampSize {
			return fmt.Errorf("a retained value has %d bytes", len(m.Value))
		}
		return nil
	}, messages/batchSize)
}

package clustertest

import (
	"context"
	"math/rand/v2"
	"net"
	"net/url"

	paho "github.com/eclipse/paho.mqtt.golang"

	"github.com/fanlog/fanlog/api"
)

// mqttClient speaks 3.1.1, and does not reconnect.
type mqttClient struct {
	paho.Client
	socket net.Conn
}

// keptSession describes a client whose session outlives its connection.
func keptSession(who login, id string) *paho.ClientOptions {
	return paho.NewClientOptions().SetClientID(id).SetCleanSession(false).SetUsername(who.user).SetPassword(who.password)
}

// visit connects through any node, and disconnects after use.
func (c *cluster) visit(options *paho.ClientOptions, use func(*mqttClient) error) error {
	dial := c.dialer(func(l *listeners) string { return l.MQTT })
	socket, err := dial(c.t.Context(), "tcp", seatAddress(rand.N(len(c.seats))))
	if err != nil {
		return err
	}
	defer socket.Close()
	options.AddBroker("tcp://" + socket.RemoteAddr().String()).SetProtocolVersion(4).SetAutoReconnect(false).
		SetCustomOpenConnectionFn(func(*url.URL, paho.ClientOptions) (net.Conn, error) { return socket, nil })
	m := &mqttClient{paho.NewClient(options), socket}
	if err := finish(m.Connect()); err != nil {
		return err
	}
	defer m.Disconnect(uint(requestTime.Milliseconds()))
	return use(m)
}

func finish(t paho.Token) error {
	if !t.WaitTimeout(requestTime) {
		return context.DeadlineExceeded
	}
	return t.Error()
}

func (m *mqttClient) subscribe(filter string, qos byte) error {
	t := m.Subscribe(filter, qos, nil)
	if err := finish(t); err != nil {
		return err
	}
	for _, granted := range t.(*paho.SubscribeToken).Result() {
		if granted != qos {
			return api.ErrForbidden.Withf("the subscription to %s gets the code %#x", filter, granted)
		}
	}
	return nil
}

func (m *mqttClient) publish(topic string, qos byte, value string) error {
	return finish(m.Publish(topic, qos, false, value))
}

// subscribeAndLeave makes a session that is offline.
func (c *cluster) subscribeAndLeave(who login, id, filter string, qos byte) error {
	return c.visit(keptSession(who, id), func(m *mqttClient) error { return m.subscribe(filter, qos) })
}

// collect resumes a session, without subscribing, until it has been sent all that a ledger awaits.
func (c *cluster) collect(who login, id string, l *ledger) {
	c.await("the messages of the session "+id, func() error {
		return c.visit(l.receivingBy(keptSession(who, id)), func(m *mqttClient) error {
			c.await("the messages of the session "+id, func() error {
				if !m.IsConnectionOpen() {
					return nil
				}
				return l.check()
			})
			return l.check()
		})
	})
}

func (l *ledger) receivingBy(options *paho.ClientOptions) *paho.ClientOptions {
	return options.SetDefaultPublishHandler(func(_ paho.Client, m paho.Message) { l.receive(string(m.Payload())) })
}

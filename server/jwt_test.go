package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	paho3 "github.com/eclipse/paho.mqtt.golang"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/client"
	"github.com/fanlog/fanlog/internal/test/jwttest"
)

func startWithJWT(t *testing.T) (*Server, *jwttest.Provider) {
	p := jwttest.Start(t)
	config, err := loadText(t, fmt.Sprintf(`
memory: true
jwt: {issuer: %q, audience: fanlog, roles: [admin, device, missing]}
audit: {retention: 30d, retention_bytes: 1MiB}
roles:
  device:
    publish: {except: ["devices/$user/#"]}
`, p.URL))
	succeed(t, err)
	config.HTTPListener, config.RESPListener, config.MQTTListener, config.KafkaListener, config.AMQPListener = listen(t), listen(t), listen(t), listen(t), listen(t)
	p.Down.Store(true)
	s := start(t.Context(), t, config)
	p.Down.Store(false)
	return s, p
}

func requestWith(t *testing.T, s *Server, token, method, path string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+s.HTTPAddr()+path, nil)
	succeed(t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	succeed(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	succeed(t, err)
	return response.StatusCode, string(answer)
}

func dialAMQPWith(t *testing.T, s *Server, token string) (*amqp.Connection, error) {
	c, err := amqp.DialConfig("amqp://"+s.AMQPAddr(), amqp.Config{SASL: []amqp.Authentication{&amqp.PlainAuth{Username: "guest", Password: token}}})
	if err == nil {
		t.Cleanup(func() { c.Close() })
	}
	return c, err
}

func deviceWith(s *Server, user, secret string) *paho3.ClientOptions {
	return paho3.NewClientOptions().AddBroker("tcp://" + s.MQTTAddr()).SetProtocolVersion(4).SetClientID("lamp").SetCleanSession(false).SetUsername(user).SetPassword(secret)
}

func connectRefusal(options *paho3.ClientOptions) error {
	attempt := paho3.NewClient(options).Connect()
	attempt.Wait()
	return attempt.Error()
}

func TestAJWTLogsInAtEachDoorAndTheTrailTellsWhere(t *testing.T) {
	s, p := startWithJWT(t)
	ctx, good, bad := t.Context(), p.Token(nil), p.Token(jwttest.Claims{"aud": "other"})
	for token, want := range map[string]string{"": "needs a login", bad: `claim \"aud\"`, p.Token(jwttest.Claims{"roles": "missing"}): "create that role"} {
		if status, body := requestWith(t, s, token, "GET", "/queues"); status != http.StatusUnauthorized || !strings.Contains(body, want) {
			t.Errorf("got %d %s, want %s", status, body, want)
		}
	}
	if status, body := requestWith(t, s, good, "PUT", "/queues/by-http"); status != http.StatusCreated {
		t.Fatal(status, body)
	}

	_, err := client.Dial(ctx, s.RESPAddr(), client.Token(bad))
	expectError(t, err, api.ErrUnauthenticated, `claim "aud"`)
	c, err := client.Dial(ctx, s.RESPAddr(), client.Token(good))
	succeed(t, err)
	defer c.Close()
	succeed(t, c.DeleteQueue(ctx, "by-http", api.DeleteQueueOptions{}))

	if connectRefusal(deviceWith(s, "anyone", bad)) == nil {
		t.Error("MQTT takes a token for another audience")
	}
	connectPaho3(t, deviceWith(s, "anyone", good))

	refused, limited := connectFranz(t, s, kgo.SASL(plain.Auth{User: "anyone", Pass: bad}.AsMechanism()))
	if refused.Ping(limited) == nil {
		t.Error("Kafka takes a token for another audience")
	}
	franz, limited := connectFranz(t, s, kgo.SASL(oauth.Auth{Token: good, Extensions: map[string]string{"namespace": "shop"}}.AsMechanism()))
	_, err = kadm.NewClient(franz).CreateTopic(limited, 1, 1, nil, "by-kafka")
	succeed(t, err)

	if _, err := dialAMQPWith(t, s, bad); err == nil {
		t.Error("AMQP takes a token for another audience")
	}
	rabbit, err := dialAMQPWith(t, s, good)
	succeed(t, err)
	channel, err := rabbit.Channel()
	succeed(t, err)
	_, err = channel.QueueDeclare("by-amqp", true, false, false, false, nil)
	succeed(t, err)

	page, err := c.Accounts().Audit(ctx, api.AuditOptions{})
	succeed(t, err)
	var got []string
	for _, e := range page.Events {
		host, _, _ := strings.Cut(e.Remote, ":")
		got = append(got, strings.Join(strings.Fields(fmt.Sprintln(e.Door, host, e.User, e.Action, e.Namespace, e.Name)), " "))
	}
	for _, want := range []string{
		"local role.set device",
		"http 127.0.0.1 login.refuse", "resp 127.0.0.1 login.refuse", "mqtt 127.0.0.1 login.refuse", "kafka 127.0.0.1 login.refuse", "amqp 127.0.0.1 login.refuse",
		"http 127.0.0.1 jwt:ana login.refuse",
		"http 127.0.0.1 jwt:ana queue.create default by-http", "resp 127.0.0.1 jwt:ana queue.delete default by-http",
		"kafka 127.0.0.1 jwt:ana topic.create shop by-kafka", "amqp 127.0.0.1 jwt:ana queue.create default by-amqp",
	} {
		if !slices.Contains(got, want) {
			t.Errorf("%q is not among %q", want, got)
		}
	}
	if _, body := requestWith(t, s, good, "GET", "/audit?since=1h&action=queue"); strings.Count(body, `"action"`) != 3 || strings.Contains(body, "eyJ") {
		t.Errorf("the trail is %s", body)
	}
}

func TestTheUserOfAJWTIsNotTheLocalOneOfItsName(t *testing.T) {
	s, p := startWithJWT(t)
	ctx, accounts, token := t.Context(), s.Broker().Accounts(), p.Token(jwttest.Claims{"roles": "device"})
	succeed(t, accounts.CreateUsers(ctx, api.UserConfig{Name: "ana", Role: "device"}))
	expectError(t, accounts.CreateUsers(ctx, api.UserConfig{Name: "jwt", Role: "device"}), api.ErrInvalid, "by JWT")
	local, err := accounts.CreateToken(ctx, "ana", "")
	succeed(t, err)
	for path, want := range map[string]int{"/publish/devices/ana/x": http.StatusForbidden, "/publish/devices/jwt:ana/x": http.StatusOK} {
		if status, body := requestWith(t, s, token, "POST", path); status != want {
			t.Errorf("%s: %d %s", path, status, body)
		}
	}
	device, _ := connectPaho3(t, deviceWith(s, "ana", token))
	device.Disconnect(1000)
	if connectRefusal(deviceWith(s, "ana", local.Secret)) == nil {
		t.Error("the local user has taken the session")
	}
}

func TestExpiryEndsOpenConnectionsUnlessTheyAreRenewed(t *testing.T) {
	s, p := startWithJWT(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	wills, err := s.Broker().CreateQueue(ctx, "wills", api.QueueConfig{Filters: []string{"devices/#"}})
	succeed(t, err)
	expiry := time.Now().Add(3 * time.Second).Unix()
	brief := p.Token(jwttest.Claims{"exp": expiry})

	for id, clean := range map[string]bool{"kept": false, "clean": true} {
		options := deviceWith(s, "-", p.Token(jwttest.Claims{"exp": expiry, "roles": "device"}))
		connectPaho3(t, options.SetClientID(id).SetCleanSession(clean).SetWill("devices/jwt:ana/"+id, "gone", 1, false))
	}
	dropped, err := dialAMQPWith(t, s, brief)
	succeed(t, err)
	closed := dropped.NotifyClose(make(chan *amqp.Error, 1))
	renewed, err := dialAMQPWith(t, s, brief)
	succeed(t, err)
	succeed(t, renewed.UpdateSecret(p.Token(nil), "renewal"))
	c, err := client.Dial(ctx, s.RESPAddr(), client.TokenSource(func(context.Context) (string, error) {
		if time.Now().Unix() < expiry {
			return brief, nil
		}
		return p.Token(nil), nil
	}))
	succeed(t, err)
	defer c.Close()
	q, err := c.CreateQueue(ctx, "jobs", api.QueueConfig{Filters: []string{"jobs"}})
	succeed(t, err)
	consuming, handled := make(chan error, 1), make(chan struct{}, 1)
	go func() {
		consuming <- q.Consume(ctx, func(context.Context, api.Delivery) error {
			handled <- struct{}{}
			return nil
		})
	}()

	if _, body := requestWith(t, s, brief, "GET", "/subscribe?filter=none"); !strings.HasSuffix(body, ": closed\n\n") {
		t.Errorf("the stream ends with %q", body)
	}
	if err := <-closed; err == nil {
		t.Error("the connection has ended without a reason")
	}
	for n := 0; n < 2; {
		got, err := wills.Pull(ctx, api.PullOptions{Wait: time.Minute})
		succeed(t, err)
		n += len(got)
	}
	channel, err := renewed.Channel()
	succeed(t, err)
	_, err = channel.QueueDeclare("later", true, false, false, false, nil)
	succeed(t, err)
	_, err = c.Publish(ctx, api.Message{Topic: "jobs"})
	succeed(t, err)
	select {
	case <-handled:
		cancel()
		if err := <-consuming; err != nil && !errors.Is(err, context.Canceled) {
			t.Error(err)
		}
	case err := <-consuming:
		t.Errorf("the consumer has ended with %v", err)
	}
}

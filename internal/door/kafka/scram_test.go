package kafka

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/access"
)

func TestClientsLogInWithSCRAM(t *testing.T) {
	d, _ := openGuardedDoor(t)
	const password = "sé=c,ret"
	ok(d.Accounts().SetUsers(d.ctx, api.UserConfig{Name: "a=b,c", Role: "admin", Password: password},
		api.UserConfig{Name: "limited", PasswordHash: string(access.HashPassword(password))}))
	for _, c := range []struct {
		user, password string
		want           error
	}{
		{"a=b,c", password, nil},
		{"a=b,c", "wrong", kerr.SaslAuthenticationFailed},
		{"limited", password, kerr.SaslAuthenticationFailed}, // it has no keys
		{"nobody", password, kerr.SaslAuthenticationFailed},
	} {
		auth := scram.Auth{User: c.user, Pass: c.password}
		for _, option := range []kgo.Opt{kgo.SASL(auth.AsSha256Mechanism()), kgo.SASL(auth.AsSha512Mechanism())} {
			if _, err := kmsg.NewPtrMetadataRequest().RequestWith(d.ctx, d.franz(option).SeedBrokers()[0]); !errors.Is(err, c.want) {
				t.Errorf("%v: got %v", c, err)
			}
		}
	}
	hasCode(t, "PLAIN beside it", d.connect().logIn("a=b,c", password), nil)

	for _, token := range []string{"", "n,,n=admin", "p=tls-unique,,n=admin,r=x", "n,a=admin,n=limited,r=x", "n,,n=admin,r=" + strings.Repeat("x", 4<<10)} {
		p := d.connect()
		ask[*kmsg.SASLHandshakeResponse](p, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "SCRAM-SHA-256"})
		hasCode(t, token, ask[*kmsg.SASLAuthenticateResponse](p, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte(token)}).ErrorCode, kerr.SaslAuthenticationFailed)
	}

	must(d.Namespace("staging").CreateTopic(d.ctx, "drafts", api.TopicConfig{}))
	list := d.runKcat("", "-L", "-X", "security.protocol=SASL_PLAINTEXT", "-X", "sasl.mechanism=SCRAM-SHA-512", "-X", "sasl.username=a=b,c/staging", "-X", "sasl.password="+password)
	if !strings.Contains(list, "drafts") {
		t.Errorf("kcat -L prints %s", list)
	}
}

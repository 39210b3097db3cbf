package kafka

import (
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/fanlog/fanlog/api"
)

// need is what it takes to make a request.
type need int

const (
	nothing need = iota
	login
	rule // that covers the topic "orders" and the group "billing"
	admin
)

// samples has a request of each kind that is served.
var samples = map[kmsg.Key]struct {
	need    need
	request func() kmsg.Request
}{
	kmsg.ApiVersions:      {nothing, kmsg.ApiVersions.Request},
	kmsg.SASLHandshake:    {nothing, kmsg.SASLHandshake.Request},
	kmsg.SASLAuthenticate: {nothing, kmsg.SASLAuthenticate.Request},
	kmsg.DescribeCluster:  {login, kmsg.DescribeCluster.Request},
	kmsg.InitProducerID:   {login, kmsg.InitProducerID.Request},
	kmsg.ListGroups:       {login, kmsg.ListGroups.Request},

	kmsg.DescribeLogDirs:            {login, kmsg.DescribeLogDirs.Request},
	kmsg.ListPartitionReassignments: {login, kmsg.ListPartitionReassignments.Request},
	kmsg.ListTransactions:           {login, kmsg.ListTransactions.Request},
	kmsg.DescribeClientQuotas:       {login, kmsg.DescribeClientQuotas.Request},
	kmsg.DescribeACLs:               {login, kmsg.DescribeACLs.Request},
	kmsg.CreateACLs:                 {login, kmsg.CreateACLs.Request},
	kmsg.DeleteACLs:                 {login, kmsg.DeleteACLs.Request},

	kmsg.Produce:              {rule, func() kmsg.Request { return produceTo("orders", pack(nil, "x")) }},
	kmsg.Fetch:                {rule, func() kmsg.Request { return fetchFrom("orders", 0) }},
	kmsg.JoinGroup:            {rule, func() kmsg.Request { return joinBilling() }},
	kmsg.Metadata:             {rule, sample(kmsg.Metadata)},
	kmsg.ListOffsets:          {rule, sample(kmsg.ListOffsets)},
	kmsg.OffsetForLeaderEpoch: {rule, sample(kmsg.OffsetForLeaderEpoch)},
	kmsg.DescribeConfigs:      {rule, sample(kmsg.DescribeConfigs)},
	kmsg.FindCoordinator:      {rule, sample(kmsg.FindCoordinator)},
	kmsg.SyncGroup:            {rule, sample(kmsg.SyncGroup)},
	kmsg.Heartbeat:            {rule, sample(kmsg.Heartbeat)},
	kmsg.LeaveGroup:           {rule, sample(kmsg.LeaveGroup)},
	kmsg.OffsetCommit:         {rule, sample(kmsg.OffsetCommit)},
	kmsg.OffsetFetch:          {rule, sample(kmsg.OffsetFetch)},
	kmsg.OffsetDelete:         {rule, sample(kmsg.OffsetDelete)},
	kmsg.DescribeGroups:       {rule, sample(kmsg.DescribeGroups)},
	kmsg.DeleteGroups:         {rule, sample(kmsg.DeleteGroups)},

	kmsg.ElectLeaders:            {admin, sample(kmsg.ElectLeaders)},
	kmsg.CreateTopics:            {admin, sample(kmsg.CreateTopics)},
	kmsg.DeleteTopics:            {admin, sample(kmsg.DeleteTopics)},
	kmsg.CreatePartitions:        {admin, sample(kmsg.CreatePartitions)},
	kmsg.DeleteRecords:           {admin, sample(kmsg.DeleteRecords)},
	kmsg.AlterConfigs:            {admin, sample(kmsg.AlterConfigs)},
	kmsg.IncrementalAlterConfigs: {admin, sample(kmsg.IncrementalAlterConfigs)},
}

// sample makes requests about "orders" and "billing", with one item in each list.
func sample(key kmsg.Key) func() kmsg.Request {
	known := map[string]any{
		"Topic": "orders", "ResourceName": "orders", "ResourceType": kmsg.ConfigResourceTypeTopic,
		"Group": "billing", "CoordinatorKey": "billing", "Groups": []string{"billing"},
	}
	var fill func(v reflect.Value)
	fill = func(v reflect.Value) {
		for field, value := range v.Fields() {
			switch given := reflect.ValueOf(known[field.Name]); {
			case isListOfStructs(field.Type):
				value.Set(reflect.MakeSlice(field.Type, 1, 1))
				fill(value.Index(0))
			case given.IsValid() && field.Type.Kind() == reflect.Pointer:
				value.Set(reflect.ValueOf(new(given.String())))
			case given.IsValid():
				value.Set(given)
			}
		}
	}
	return func() kmsg.Request {
		request := key.Request()
		fill(reflect.ValueOf(request).Elem())
		return request
	}
}

// isRefused looks for a code about access anywhere in a response.
func isRefused(v reflect.Value) bool {
	for field, value := range v.Fields() {
		if field.Name == "ErrorCode" && slices.Contains([]int64{29, 30, 31, 58}, value.Int()) {
			return true
		}
		for i := 0; isListOfStructs(field.Type) && i < value.Len(); i++ {
			if isRefused(value.Index(i)) {
				return true
			}
		}
	}
	return false
}

// openGuardedDoor has a user for each need but nothing. It returns their tokens.
func openGuardedDoor(t *testing.T) (*door, map[string]string) {
	d, tokens := openDoor(t), map[string]string{}
	only := func(filter string) api.Rule { return api.Rule{Except: []string{filter}} }
	ok(d.Accounts().SetRole(d.ctx, "stranger", api.RoleConfig{Publish: only("other/#"), Subscribe: only("other/#"), Groups: []string{"other"}}))
	ok(d.Accounts().SetRole(d.ctx, "limited", api.RoleConfig{Publish: only("orders/#"), Subscribe: only("orders/#"), Groups: []string{"billing"}}))
	ok(d.Accounts().SetRole(d.ctx, "european", api.RoleConfig{Publish: only("orders/eu"), Subscribe: only("orders/eu"), Groups: []string{"*"}}))
	for _, name := range []string{"stranger", "limited", "european", "admin"} {
		ok(d.Accounts().CreateUsers(d.ctx, api.UserConfig{Name: name, Role: name}))
		tokens[name] = must(d.Accounts().CreateToken(d.ctx, name, "")).Secret
	}
	return d, tokens
}

func (p *peer) logIn(user, password string) int16 {
	ask[*kmsg.SASLHandshakeResponse](p, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
	return ask[*kmsg.SASLAuthenticateResponse](p, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00" + user + "\x00" + password)}).ErrorCode
}

func TestEveryRequestIsHeldToTheRules(t *testing.T) {
	t.Parallel()
	for has, user := range []string{nothing: "", login: "stranger", rule: "limited", admin: "admin"} {
		t.Run(user, func(t *testing.T) {
			d, tokens := openGuardedDoor(t)
			for key, h := range served {
				s, listed := samples[key]
				if !listed {
					t.Fatalf("%s is served, but no test says who may use it", key.Name())
				}
				must(d.EnsureTopic(d.ctx, "orders", api.TopicConfig{}))
				p, request := d.connect(), s.request()
				if user != "" {
					hasCode(t, "login", p.logIn(user, tokens[user]), nil)
				}
				request.SetVersion(h.newest)
				response := request.ResponseKind()
				p.send(request)
				refused := errors.Is(p.receive(response), io.EOF) || isRefused(reflect.ValueOf(response).Elem())
				same(t, key.Name()+" is refused", refused, need(has) < s.need)
			}
		})
	}
}

func TestRulesHoldForEachRecordAndEachList(t *testing.T) {
	d, tokens := openGuardedDoor(t)
	must(d.CreateTopic(d.ctx, "secrets", api.TopicConfig{}))
	must(d.Group("billing").Reset(d.ctx, api.ResetOptions{Topics: []string{"secrets"}, To: api.Latest}))
	c := d.franz(kgo.SASL(plain.Auth{User: "european", Pass: tokens["european"]}.AsMechanism()), kgo.DefaultProduceTopic("orders"))
	to := func(topic string) *kgo.Record {
		return &kgo.Record{Key: []byte("kafka"), Headers: []kgo.RecordHeader{{Key: "fanlog-topic", Value: []byte(topic)}}}
	}
	r := must(c.ProduceSync(d.ctx, to("orders/eu")).First())
	same(t, "user", d.stored(int(r.Partition))[0].User, "european")
	same(t, "another level", c.ProduceSync(d.ctx, to("orders/us")).FirstErr(), error(kerr.TopicAuthorizationFailed))

	p := d.connect()
	p.logIn("european", tokens["european"])
	hasCode(t, "reading more than its level", p.fetch(fetchFrom("orders", 0))[0].ErrorCode, kerr.TopicAuthorizationFailed)
	same(t, "topics", len(ask[*kmsg.MetadataResponse](p, &kmsg.MetadataRequest{Version: 11}).Topics), 1)
	same(t, "groups", len(ask[*kmsg.ListGroupsResponse](p, &kmsg.ListGroupsRequest{}).Groups), 0)
	commit := commitTo("secrets", "", -1, 0, "")
	commit.Group = "own"
	hasCode(t, "committing on another's topic", p.commit(commit), kerr.TopicAuthorizationFailed)
}

func TestUserCannotPoseAsAnothersProducer(t *testing.T) {
	d, tokens := openGuardedDoor(t)
	own, other := d.connect(), d.connect()
	own.logIn("admin", tokens["admin"])
	other.logIn("limited", tokens["limited"])
	id := ask[*kmsg.InitProducerIDResponse](own, &kmsg.InitProducerIDRequest{}).ProducerID
	numbered{other, t, id}.expect(0, 0, 0, nil)
	numbered{own, t, id}.expect(0, 0, 2, nil)
}

func TestClientsLogInWithSASLPlain(t *testing.T) {
	d, tokens := openGuardedDoor(t)
	ok(d.Accounts().SetUsers(d.ctx, api.UserConfig{Name: "limited", Password: "s3cret"}))
	for _, version := range []int16{sarama.SASLHandshakeV0, sarama.SASLHandshakeV1} {
		config := sarama.NewConfig()
		config.ApiVersionsRequest = version != sarama.SASLHandshakeV0
		config.Net.SASL.Enable, config.Net.SASL.Version, config.Net.SASL.User, config.Net.SASL.Password = true, version, "limited", "s3cret"
		c := must(sarama.NewClient([]string{d.addr}, config))
		same(t, "topics", must(c.Topics()), []string{"orders"})
		ok(c.Close())
	}
	must(d.Namespace("staging").CreateTopic(d.ctx, "drafts", api.TopicConfig{}))
	hasCode(t, "a namespace that is not its own", d.connect().logIn("limited/staging", "s3cret"), kerr.SaslAuthenticationFailed)
	hasCode(t, "another mechanism", ask[*kmsg.SASLHandshakeResponse](d.connect(), &kmsg.SASLHandshakeRequest{Mechanism: "GSSAPI"}).ErrorCode, kerr.UnsupportedSaslMechanism)
	p := d.connect()
	hasCode(t, "a wrong password", p.logIn("limited", "wrong"), kerr.SaslAuthenticationFailed)
	same(t, "after it", p.receive(nil), io.EOF)

	list := d.runKcat("", "-L", "-X", "security.protocol=SASL_PLAINTEXT", "-X", "sasl.mechanism=PLAIN", "-X", "sasl.username=admin/staging", "-X", "sasl.password="+tokens["admin"])
	if !strings.Contains(list, "drafts") || strings.Contains(list, "orders") {
		t.Errorf("kcat -L prints %s", list)
	}
}

func TestConnectionIsListedAndEndsWithItsLogin(t *testing.T) {
	d, tokens := openGuardedDoor(t)
	p, req := d.connect(), fetchFrom("orders", 0)
	p.logIn("limited", tokens["limited"])
	listed := must(d.Accounts().Connections(d.ctx, api.Page{}))
	same(t, "listed", []string{listed[0].Door, listed[0].User, listed[0].Client}, []string{"kafka", "limited", "bare"})
	req.MaxWaitMillis = 60_000
	p.send(req)
	ok(d.Accounts().DeleteUser(d.ctx, "limited"))
	must(io.ReadAll(p))
	d.until("it is off the list", func() bool { return len(must(d.Accounts().Connections(d.ctx, api.Page{}))) == 0 })
}

package kafka

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
)

// handler serves a range of one request's versions. It has either now or later.
type handler struct {
	oldest, newest int16
	// now runs once the requests before it have been answered.
	now func(*conn, kmsg.Request) kmsg.Response
	// later only proposes, so the next request can follow at once.
	later func(*conn, kmsg.Request) promise
}

// served goes at least up to the versions of Kafka 2.8, which some clients send whatever
// they are told. It is set by init, because ApiVersions refers to it.
var served map[kmsg.Key]handler

func init() {
	served = map[kmsg.Key]handler{
		// Older librdkafka compresses only for a broker that lists version 0.
		kmsg.Produce:                 later(0, 9, (*conn).produce),
		kmsg.InitProducerID:          now(0, 4, (*conn).initProducerID),
		kmsg.Fetch:                   now(4, 12, (*conn).fetch),
		kmsg.ListOffsets:             now(1, 11, (*conn).listOffsets),
		kmsg.OffsetForLeaderEpoch:    now(0, 4, (*conn).offsetForLeaderEpoch),
		kmsg.ApiVersions:             now(0, 3, (*conn).apiVersions),
		kmsg.SASLHandshake:           now(0, 1, (*conn).saslHandshake),
		kmsg.SASLAuthenticate:        now(0, 2, (*conn).saslAuthenticate),
		kmsg.Metadata:                now(0, 11, (*conn).metadata),
		kmsg.DescribeCluster:         now(0, 0, (*conn).describeCluster),
		kmsg.FindCoordinator:         now(0, 3, (*conn).findCoordinator),
		kmsg.JoinGroup:               now(0, 7, (*conn).joinGroup),
		kmsg.SyncGroup:               now(0, 5, (*conn).syncGroup),
		kmsg.Heartbeat:               now(0, 4, (*conn).heartbeat),
		kmsg.LeaveGroup:              now(0, 4, (*conn).leaveGroup),
		kmsg.OffsetCommit:            later(0, 8, (*conn).offsetCommit),
		kmsg.OffsetFetch:             now(0, 7, (*conn).offsetFetch),
		kmsg.OffsetDelete:            now(0, 0, (*conn).offsetDelete),
		kmsg.ListGroups:              now(0, 4, (*conn).listGroups),
		kmsg.DescribeGroups:          now(0, 5, (*conn).describeGroups),
		kmsg.DeleteGroups:            now(0, 2, (*conn).deleteGroups),
		kmsg.CreateTopics:            now(0, 7, (*conn).createTopics),
		kmsg.DeleteTopics:            now(0, 6, (*conn).deleteTopics),
		kmsg.CreatePartitions:        now(0, 3, (*conn).createPartitions),
		kmsg.DeleteRecords:           now(0, 2, (*conn).deleteRecords),
		kmsg.DescribeConfigs:         now(0, 4, (*conn).describeConfigs),
		kmsg.AlterConfigs:            now(0, 2, (*conn).alterConfigs),
		kmsg.IncrementalAlterConfigs: now(0, 1, (*conn).incrementalAlterConfigs),

		kmsg.DescribeLogDirs:            now(0, 4, (*conn).describeLogDirs),
		kmsg.ElectLeaders:               now(0, 2, (*conn).electLeaders),
		kmsg.ListPartitionReassignments: now(0, 0, listNone),
		kmsg.ListTransactions:           now(0, 1, listNone),
		kmsg.DescribeClientQuotas:       now(0, 1, (*conn).describeClientQuotas),
		kmsg.DescribeACLs:               now(0, 3, (*conn).describeACLs),
		kmsg.CreateACLs:                 now(0, 3, (*conn).createACLs),
		kmsg.DeleteACLs:                 now(0, 3, (*conn).deleteACLs),
	}
}

// now makes a handler of a function that fills in a response.
func now[Q kmsg.Request, R kmsg.Response](oldest, newest int16, serve func(*conn, Q, R)) handler {
	return handler{oldest: oldest, newest: newest, now: func(c *conn, request kmsg.Request) kmsg.Response {
		response := request.ResponseKind()
		serve(c, request.(Q), response.(R))
		return response
	}}
}

func later[Q kmsg.Request, R kmsg.Response](oldest, newest int16, serve func(*conn, Q, R) promise) handler {
	return handler{oldest: oldest, newest: newest, later: func(c *conn, request kmsg.Request) promise {
		return serve(c, request.(Q), request.ResponseKind().(R))
	}}
}

// serveRequest serves the next request, and returns the reason if it is the last.
func (c *conn) serveRequest() error {
	c.ctx = c.open
	c.wide.endRequest()
	if err := c.route(); err != nil {
		return err
	}
	frame, err := c.readFrame()
	if err != nil {
		return err
	}
	defer c.request.Reset()
	defer frame.release()
	if c.login == awaitsBareToken {
		return c.authenticateBare(frame.bytes)
	}
	h, rest, err := parseHeader(frame.bytes)
	if err != nil {
		return err
	}
	if c.unregister == nil {
		c.clientID = strings.ToValidUTF8(string(h.clientID), "")
		c.register()
	}
	handler, known := served[h.key]
	if h.key == kmsg.ApiVersions && h.version > handler.newest {
		c.reply(h, tooNewAPIVersions)
		return nil
	}
	if err := c.request.Need(c.ctx, costOfDecoding(h.key, len(rest))); err != nil {
		return err
	}
	request, err := h.decode(rest)
	if err != nil {
		return err
	}
	if !known || h.version < handler.oldest || h.version > handler.newest {
		c.server.Clients.Note("refused a request", c.remote(), c.clientID, h.unsupported())
		return c.refuse(h, request, topicCodes, h.unsupported())
	}
	if c.unreached != nil {
		return c.refuseUnreached(h, request)
	}
	forSlices := c.wide != nil && !precedesLogin(h.key) // which confirm and seat it themselves
	if handler.now != nil && h.key != kmsg.ApiVersions && !forSlices {
		// Not every reply has a place for an error, but every client understands a hang-up.
		c.ctx, err = c.server.broker.Shard().Confirm(c.open)
		if err != nil {
			return err
		}
	}
	if err := c.session.Identity().Err(); err != nil && !precedesLogin(h.key) {
		c.server.Clients.Refused(c.remote(), c.clientID, err)
		return c.refuse(h, request, topicCodes, c.server.broker.ConfirmRefusal(err))
	}
	if forSlices {
		if here, err := c.chooseSlice(h, request); !here {
			return err
		}
	} else if !precedesLogin(h.key) && !c.seat.Has(c.namespace) { // it has come in without SASL
		if err := c.seat.Take(c.broker()); err != nil {
			return err
		}
	}
	if handler.later != nil {
		p := handler.later(c, request)
		p.correlation = h.correlation
		c.post(&p)
	} else {
		c.reply(h, func() kmsg.Response { return handler.now(c, request) })
	}
	return c.last
}

func precedesLogin(key kmsg.Key) bool {
	return key == kmsg.ApiVersions || key == kmsg.SASLHandshake || key == kmsg.SASLAuthenticate
}

// reply runs respond once the requests before have had their effects.
func (c *conn) reply(h header, respond func() kmsg.Response) {
	c.out.Drain()
	response, encoded := respond(), c.borrow()
	defer encoded.release()
	encoded.bytes = appendReply(encoded.bytes, h.correlation, response)
	for _, b := range c.borrowed {
		b.release()
	}
	c.borrowed = nil
	if !c.request.Hold(int64(cap(encoded.bytes))) {
		c.end(budget.ErrExhausted)
	} else if !c.mute {
		c.out.Send(encoded.bytes)
	}
}

// These are about what a part of a reply takes, as a struct and once encoded.
const partitionCost, settingCost = 256, 256

// spend charges for a part of a reply that is far larger than what asks for it. If it reports false, the connection ends unanswered.
func (c *conn) spend(bytes int) bool {
	err := c.request.Need(c.ctx, bytes)
	if err != nil {
		c.last, c.mute = err, true
	}
	return err == nil
}

func (c *conn) apiVersions(req *kmsg.ApiVersionsRequest, resp *kmsg.ApiVersionsResponse) {
	c.software = strings.Clone(req.ClientSoftwareName[:min(len(req.ClientSoftwareName), 64)])
	resp.ApiKeys = servedVersions()
}

// tooNewAPIVersions is in version 0, which tells the client what to ask with instead.
func tooNewAPIVersions() kmsg.Response {
	return &kmsg.ApiVersionsResponse{ErrorCode: kerr.UnsupportedVersion.Code, ApiKeys: servedVersions()}
}

func servedVersions() (keys []kmsg.ApiVersionsResponseApiKey) {
	for _, key := range slices.Sorted(maps.Keys(served)) {
		keys = append(keys, kmsg.ApiVersionsResponseApiKey{ApiKey: key.Int16(), MinVersion: served[key].oldest, MaxVersion: served[key].newest})
	}
	return keys
}

var errUnsupported = &api.Error{Code: "unsupported", Message: "not supported"}

func (h header) unsupported() error {
	return errUnsupported.Withf("fanlog does not serve version %d of request %d (%s): ApiVersions lists what it does", h.version, h.key, h.key.Name())
}

// refuse answers any request, served or not, with the error in each place where
// its reply can have one. If there is none, it returns the error.
func (c *conn) refuse(h header, request kmsg.Request, cs codes, why error) error {
	silent, refusal := request.ResponseKind(), request.ResponseKind()
	message := messageOf(why)
	mirror(reflect.ValueOf(silent).Elem(), reflect.ValueOf(request).Elem(), 0, message)
	mirror(reflect.ValueOf(refusal).Elem(), reflect.ValueOf(request).Elem(), cs.of(why), message)
	produce, _ := request.(*kmsg.ProduceRequest)
	if (produce != nil && produce.Acks == 0) || bytes.Equal(silent.AppendTo(nil), refusal.AppendTo(nil)) {
		return why
	}
	c.reply(h, func() kmsg.Response { return refusal })
	return nil
}

// mirror gives a response, or a part of one, the topics, partitions and other lists
// of its request. It can, because kmsg gives them the same names in both.
func mirror(response, request reflect.Value, code int16, message *string) {
	for field, value := range response.Fields() {
		asked := request.FieldByName(field.Name)
		switch {
		case field.Name == "ErrorCode":
			value.SetInt(int64(code))
		case field.Name == "ErrorMessage":
			value.Set(reflect.ValueOf(message))
		case field.Name == "BaseOffset" || field.Name == "HighWatermark" || field.Name == "Offset":
			value.SetInt(-1)
		case field.Name == "RecordBatches":
			value.SetBytes([]byte{})
		case !asked.IsValid() || field.Name == "UnknownTags":
		case asked.Type() == field.Type:
			value.Set(asked)
		case isListOfStructs(asked.Type()) && isListOfStructs(field.Type):
			value.Set(reflect.MakeSlice(field.Type, asked.Len(), asked.Len()))
			for i := range asked.Len() {
				value.Index(i).Addr().Interface().(interface{ Default() }).Default()
				mirror(value.Index(i), asked.Index(i), code, message)
			}
		}
	}
}

func isListOfStructs(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct
}

package bystander

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"reflect"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Bodies are kmsg's structs in JSON.
var kafkaCalls = []call{
	request(kmsg.ApiVersions, 2, `{}`),
	request(kmsg.InitProducerID, 1, `{}`),
	{covers: "Produce", run: func(s *stage) error { return s.ask(produce("fan", 1, s.limits.ValueBytes)) }},
	{covers: "Produce", run: func(s *stage) error { return s.ask(produce("fan", s.mostMessages(), 1)) }},
	request(kmsg.Fetch, 11, fetchLarge),
	request(kmsg.Fetch, 11, `{"MaxBytes":1000000000,"Topics":[{"Topic":"wide","Partitions":$partitions}]}`),
	request(kmsg.ListOffsets, 5, `{"Topics":[{"Topic":"wide","Partitions":$partitions}]}`),
	request(kmsg.OffsetForLeaderEpoch, 3, `{"Topics":[{"Topic":"wide","Partitions":$partitions}]}`),
	request(kmsg.Metadata, 8, `{"Topics":$wide_again}`),
	request(kmsg.DescribeCluster, 0, `{}`),
	request(kmsg.FindCoordinator, 2, `{"CoordinatorKey":"g"}`),
	request(kmsg.OffsetCommit, 7, `{"Group":"g","Generation":-1,"Topics":[{"Topic":"wide","Partitions":$partitions}]}`),
	request(kmsg.OffsetFetch, 5, `{"Group":"g","Topics":$wide_again}`),
	request(kmsg.OffsetFetch, 5, `{"Group":"g"}`),
	request(kmsg.JoinGroup, 3, `{"Group":"j","SessionTimeoutMillis":300000,"RebalanceTimeoutMillis":1000,"ProtocolType":"other","Protocols":[{"Name":"p","Metadata":"$blob"}]}`),
	request(kmsg.SyncGroup, 3, `{"Group":"j","Generation":1,"MemberID":"$member_id","GroupAssignment":[{"MemberID":"$member_id","MemberAssignment":"$blob"}]}`),
	request(kmsg.Heartbeat, 3, `{"Group":"j","Generation":1,"MemberID":"$member_id"}`),
	request(kmsg.DescribeGroups, 4, `{"Groups":$j_again}`),
	request(kmsg.ListGroups, 2, `{}`),
	request(kmsg.LeaveGroup, 2, `{"Group":"j","MemberID":"$member_id"}`),
	request(kmsg.OffsetDelete, 0, `{"Group":"g","Topics":[{"Topic":"wide","Partitions":$partitions}]}`),
	request(kmsg.DeleteGroups, 1, `{"Groups":["g"]}`),
	request(kmsg.CreateTopics, 4, `{"Topics":[{"Topic":"new","NumPartitions":1024,"ReplicationFactor":1}]}`),
	request(kmsg.CreatePartitions, 1, `{"Topics":[{"Topic":"small","Count":1024}]}`),
	request(kmsg.DescribeConfigs, 2, `{"Resources":$wide_again}`),
	request(kmsg.AlterConfigs, 1, `{"Resources":[{"ResourceType":"TOPIC","ResourceName":"wide","Configs":[{"Name":"retention.ms","Value":"999999999"}]}]}`),
	request(kmsg.IncrementalAlterConfigs, 0, `{"Resources":[{"ResourceType":"TOPIC","ResourceName":"wide","Configs":[{"Name":"retention.ms","Value":"999999998"}]}]}`),
	request(kmsg.DescribeLogDirs, 1, `{}`),
	request(kmsg.ElectLeaders, 1, `{}`),
	request(kmsg.ListPartitionReassignments, 0, `{}`),
	request(kmsg.ListTransactions, 0, `{}`),
	request(kmsg.DescribeClientQuotas, 0, `{}`),
	request(kmsg.DescribeACLs, 1, `{}`).refused("SECURITY_DISABLED"),
	request(kmsg.CreateACLs, 1, `{"Creations":[{}]}`).refused("SECURITY_DISABLED"),
	request(kmsg.DeleteACLs, 1, `{"Filters":[{}]}`).refused("SECURITY_DISABLED"),
	request(kmsg.DeleteRecords, 1, `{"Topics":[{"Topic":"wide","Partitions":$partitions}]}`),
	request(kmsg.DeleteTopics, 3, `{"TopicNames":["wide","new"]}`),
	request(kmsg.SASLHandshake, 1, `{"Mechanism":"PLAIN"}`),
	request(kmsg.SASLAuthenticate, 1, `{"SASLAuthBytes":"AHUAcA=="}`),
}

const fetchLarge = `{"MaxBytes":1000000000,"Topics":[{"Topic":"large","Partitions":[{"CurrentLeaderEpoch":-1,"PartitionMaxBytes":1000000000}]}]}`

func init() {
	list := func(items []string) string { return "[" + strings.Join(items, ",") + "]" }
	// Such a request may have 1 MiB.
	again := func(item string) string { return "[" + strings.Repeat(item+",", 20*many()+3000) + item + "]" }
	parts["partitions"] = func(*stage) string {
		return list(numbered(`{"Partition":%d,"CurrentLeaderEpoch":-1,"PartitionMaxBytes":1000000,"Timestamp":1,"Offset":1}`, 1024))
	}
	// A request may name one thing again and again, and must not get an answer for each time.
	parts["wide_again"] = func(*stage) string { return again(`{"Topic":"wide","ResourceType":"TOPIC","ResourceName":"wide"}`) }
	parts["j_again"] = func(*stage) string { return again(`"j"`) }
	parts["blob"] = func(*stage) string { return strings.Repeat("AAAA", 30_000) }
}

func request(key kmsg.Key, version int16, body string) call {
	return call{covers: key.Name(), run: func(s *stage) error { return s.ask(s.kafkaRequest(key, version, body)) }}
}

func (s *stage) kafkaRequest(key kmsg.Key, version int16, body string) kmsg.Request {
	r := key.Request()
	s.must(json.Unmarshal([]byte(s.expand(body)), r))
	r.SetVersion(version)
	return r
}

// produce returns a request with one compressed batch.
func produce(topic string, count, valueBytes int) kmsg.Request {
	const gzipped, lengthEnd, checksumAt, checksumEnd = 1, 12, 17, 21
	var packed bytes.Buffer
	packer, value := gzip.NewWriter(&packed), make([]byte, valueBytes)
	var encoded []byte
	for i := range int32(count) {
		r := kmsg.Record{OffsetDelta: i, Value: value}
		r.Length = int32(len(r.AppendTo(encoded[:0])) - 1)
		encoded = r.AppendTo(encoded[:0])
		_, _ = packer.Write(encoded) // a buffer takes all
	}
	packer.Close()
	b := kmsg.RecordBatch{
		Magic: 2, Attributes: gzipped, LastOffsetDelta: int32(count - 1), NumRecords: int32(count),
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, Records: packed.Bytes(),
	}
	b.Length = int32(len(b.AppendTo(nil)) - lengthEnd)
	batch := b.AppendTo(nil)
	binary.BigEndian.PutUint32(batch[checksumAt:], crc32.Checksum(batch[checksumEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return &kmsg.ProduceRequest{Version: 8, Acks: -1, Topics: []kmsg.ProduceRequestTopic{
		{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}},
	}}
}

func kafkaFrame(r kmsg.Request) []byte { return kmsg.NewRequestFormatter().AppendRequest(nil, r, 1) }

func (s *stage) ask(r kmsg.Request) error {
	response, err := s.conn(s.KafkaAddr()).ask(r)
	if joined, ok := response.(*kmsg.JoinGroupResponse); ok {
		s.kept["member_id"] = joined.MemberID
	}
	if response == nil {
		s.hangUp(s.KafkaAddr())
	}
	return err
}

// ask returns the response, and the first error in it.
func (c *conn) ask(r kmsg.Request) (kmsg.Response, error) {
	var size uint32
	if _, err := c.Write(kafkaFrame(r)); err != nil {
		return nil, err
	}
	if err := binary.Read(c.in, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	frame, response, header := make([]byte, size), r.ResponseKind(), 4
	if _, err := io.ReadFull(c.in, frame); err != nil {
		return nil, err
	}
	if response.IsFlexible() {
		header++
	}
	if err := response.ReadFrom(frame[header:]); err != nil {
		return nil, err
	}
	return response, firstError(reflect.ValueOf(response).Elem())
}

func firstError(v reflect.Value) error {
	if code := v.FieldByName("ErrorCode"); code.IsValid() && code.Int() != 0 {
		err := kerr.ErrorForCode(int16(code.Int()))
		if message := v.FieldByName("ErrorMessage"); message.IsValid() && !message.IsNil() {
			return fmt.Errorf("%w: %s", err, message.Elem())
		}
		return err
	}
	for _, field := range v.Fields() {
		for i := 0; field.Kind() == reflect.Slice && field.Type().Elem().Kind() == reflect.Struct && i < field.Len(); i++ {
			if err := firstError(field.Index(i)); err != nil {
				return err
			}
		}
	}
	return nil
}

func kafkaRequests(s *stage) (names []string) {
	response, err := s.conn(s.KafkaAddr()).ask(&kmsg.ApiVersionsRequest{})
	s.must(err)
	for _, served := range response.(*kmsg.ApiVersionsResponse).ApiKeys {
		names = append(names, kmsg.NameForKey(served.ApiKey))
	}
	return names
}

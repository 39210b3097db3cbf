package kafka

import (
	"cmp"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
)

// These requests are about the parts of a Kafka cluster that fanlog has no need of. Consoles and
// admin tools send them anyway, and get the answer of a cluster in which there is nothing to do.

var clusterCodes = topicCodes.but(codes{{api.ErrForbidden, kerr.ClusterAuthorizationFailed}})

// logDir stands for the data folder, whose place is no client's business.
const logDir = "/fanlog"

// describeLogDirs has the sizes of the topics that the client may see, in the partitions that the node keeps.
func (c *conn) describeLogDirs(req *kmsg.DescribeLogDirsRequest, resp *kmsg.DescribeLogDirsResponse) {
	asked := map[string][]int32{}
	for _, t := range req.Topics {
		asked[t.Topic] = append(asked[t.Topic], t.Partitions...)
	}
	names, err := c.broker().Topics(c.ctx, api.Page{})
	dir := kmsg.NewDescribeLogDirsResponseDir()
	dir.Dir, dir.ErrorCode = logDir, c.code(clusterCodes, err)
	told := c.brokers()
	for _, name := range names {
		partitions, named := asked[name]
		if !named && req.Topics != nil {
			continue
		}
		slices.Sort(partitions)
		topic := kmsg.DescribeLogDirsResponseDirTopic{Topic: name}
		all, err := c.partitionsOf(name)
		if err != nil {
			dir.ErrorCode, dir.Topics = c.code(clusterCodes, err), nil
			break
		}
		for i, p := range all {
			if told.homes != nil && !slices.Contains(told.homeOf(int32(i)).replicas, told.reached.id) {
				continue
			}
			if _, found := slices.BinarySearch(partitions, int32(i)); found || !named {
				topic.Partitions = append(topic.Partitions, kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: int32(i), Size: p.Bytes})
			}
		}
		if !c.spend(partitionCost / 2 * len(topic.Partitions)) {
			return
		}
		dir.Topics = append(dir.Topics, topic)
	}
	resp.Dirs = []kmsg.DescribeLogDirsResponseDir{dir}
}

// partitionsOf returns none for a topic that has just been deleted.
func (c *conn) partitionsOf(name string) ([]api.PartitionInfo, error) {
	var info api.TopicInfo
	t, err := c.broker().Whole().Topic(c.ctx, name)
	if err == nil {
		info, err = t.Info(c.ctx)
	}
	if errors.Is(err, api.ErrNotFound) {
		return nil, nil
	}
	return info.Partitions, err
}

// electLeaders finds each partition led by its preferred replica already.
func (c *conn) electLeaders(req *kmsg.ElectLeadersRequest, resp *kmsg.ElectLeadersResponse) {
	refusal := c.code(clusterCodes, c.session.Identity().Administer("elect leaders"))
	resp.ErrorCode = refusal
	for _, t := range req.Topics {
		config, _ := c.broker().TopicConfig(c.ctx, t.Topic) // an unknown one has no partitions
		topic := kmsg.ElectLeadersResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			code := kerr.ElectionNotNeeded.Code
			if p < 0 || int(p) >= config.Partitions {
				code = kerr.UnknownTopicOrPartition.Code
			}
			topic.Partitions = append(topic.Partitions, kmsg.ElectLeadersResponseTopicPartition{Partition: p, ErrorCode: cmp.Or(refusal, code)})
		}
		resp.Topics = append(resp.Topics, topic)
	}
}

// listNone serves a request for a list that is always empty: of reassignments or transactions.
func listNone(*conn, kmsg.Request, kmsg.Response) {}

// describeClientQuotas needs a list that is empty and not null, which Java's client would stumble over.
func (*conn) describeClientQuotas(_ *kmsg.DescribeClientQuotasRequest, resp *kmsg.DescribeClientQuotasResponse) {
	resp.Entries = []kmsg.DescribeClientQuotasResponseEntry{}
}

var (
	errNoACLs = errors.New(`fanlog has roles in place of ACLs: see "fanlog role --help"`)
	aclCodes  = codes{{errNoACLs, kerr.SecurityDisabled}}
)

func (c *conn) describeACLs(_ *kmsg.DescribeACLsRequest, resp *kmsg.DescribeACLsResponse) {
	resp.ErrorCode, resp.ErrorMessage = aclCodes.explain(errNoACLs)
}

func (c *conn) createACLs(req *kmsg.CreateACLsRequest, resp *kmsg.CreateACLsResponse) {
	code, message := c.explain(aclCodes, errNoACLs)
	resp.Results = slices.Repeat([]kmsg.CreateACLsResponseResult{{ErrorCode: code, ErrorMessage: message}}, len(req.Creations))
}

func (c *conn) deleteACLs(req *kmsg.DeleteACLsRequest, resp *kmsg.DeleteACLsResponse) {
	code, message := c.explain(aclCodes, errNoACLs)
	resp.Results = slices.Repeat([]kmsg.DeleteACLsResponseResult{{ErrorCode: code, ErrorMessage: message}}, len(req.Filters))
}

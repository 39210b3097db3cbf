package cluster

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/journal"
)

// A connection between nodes starts with a handshake each way, the caller's first.
// What follows depends on its purpose.
//
//	| "fanlog node\n" | length: 2 bytes, big-endian | JSON |
const handshakeMagic = "fanlog node\n"

type purpose string

const (
	// toAsk wants only the other's handshake.
	toAsk purpose = "ask"
	// toForward carries a client's bytes.
	toForward purpose = "visit"
	// toFetch carries blocks to a node whose own are damaged. Nodes of format 1 refuse it.
	toFetch purpose = "fetch"
	// These are between nodes of a cluster that uses its placement map: requests and their answers
	// (exchange.go), the heartbeats of all shards (pulse.go), and a shard's snapshot for a backup.
	toExchange purpose = "exchange"
	toPulse    purpose = "pulse"
	toBackUp   purpose = "backup"
	// The rest carry Raft's requests.
	toAppend    purpose = "append"
	toHeartbeat purpose = "beat"
	toElect     purpose = "elect"
	toCopy      purpose = "copy"
)

// handshake is what a node says of itself.
type handshake struct {
	// Format is the active one, as a formatTag. Formats are the oldest and the newest that
	// it can run; a node that leaves them out runs only its active one.
	Format    int               `json:"format"`
	Formats   [2]format.Version `json:"formats"`
	Version   string            `json:"version"`
	Node      string            `json:"node"`
	ProcessID string            `json:"instance"`
	// These are as in its [Config].
	Kafka string `json:"kafka,omitempty"`
	RESP  string `json:"resp,omitempty"`
	Zone  string `json:"zone,omitempty"`
	// Shard is whose Raft group all below is about. For another than 0, Cluster is that group's name.
	Shard placement.ShardID `json:"shard,omitempty"`
	// Cluster is empty until it belongs to one. HasData is only set until then.
	Cluster string        `json:"cluster,omitempty"`
	HasData bool          `json:"has_data,omitempty"`
	Applied journal.Index `json:"applied,omitempty"`
	// Serving reports that it leads, and has applied all that earlier leaders committed.
	Serving bool `json:"serving,omitempty"`

	// Only toAsk is told the fields from here to Purpose.

	// Peers is where it would call each node that it knows.
	Peers  map[string]string `json:"peers,omitempty"`
	Voters []string          `json:"voters,omitempty"`
	// Leaderless is how long it has known of no leader.
	Leaderless time.Duration `json:"leaderless,omitempty"`
	// LogEnd is nil while it knows of one.
	LogEnd *logEnd `json:"log_end,omitempty"`
	// Term is Raft's, and Last the end of its journal.
	Term uint64        `json:"term,omitempty"`
	Last journal.Index `json:"last,omitempty"`
	// Founding reports that it has founded the cluster, and has yet to lead it.
	Founding bool `json:"founding,omitempty"`
	// Recovering and Unfit are as [member.recovering] and [group.unfit] say, and Problem is [group.warning].
	Recovering bool     `json:"recovering,omitempty"`
	Unfit      bool     `json:"unfit,omitempty"`
	Problem    string   `json:"problem,omitempty"`
	Disk       *diskUse `json:"disk,omitempty"`
	// SyncTime is how long the last sync of its journal took.
	SyncTime time.Duration `json:"sync_time,omitempty"`
	// Digests are its newest, the newest first.
	Digests []shard.IndexedDigest `json:"digests,omitempty"`
	// Nodes of format 1 go by these: that the cluster has committed something, and how far
	// the journal must come before the node votes.
	Established bool          `json:"established,omitempty"`
	CatchUp     journal.Index `json:"catch_up,omitempty"`

	Purpose   purpose    `json:"purpose,omitempty"`
	Forwarded *Forwarded `json:"visitor,omitempty"`
	// Size is that of a snapshot, in a second handshake that answers toBackUp.
	Size int64 `json:"size,omitempty"`
	// Refusal is why the caller's purpose will not be served.
	Refusal *refusal `json:"refusal,omitempty"`
}

// formatTag times a format is how a handshake has named it since format 1, whose nodes
// refuse any value but their own.
const formatTag = 0x101

func (h handshake) activeFormat() format.Version {
	return format.Version(min(h.Format/formatTag, math.MaxUint8))
}

func (h handshake) oldestFormat() format.Version { return cmp.Or(h.Formats[0], h.activeFormat()) }

func (h handshake) newestFormat() format.Version { return max(h.Formats[1], h.activeFormat()) }

type refusal struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func refuse(err error) *refusal {
	r := &refusal{api.ErrUnavailable.Code, err.Error()}
	if known, ok := errors.AsType[*api.Error](err); ok {
		r.Code = known.Code
	}
	return r
}

func (r *refusal) err() error { return &api.Error{Code: r.Code, Message: r.Message} }

// handshake is what the node says of a shard that it has no part in.
func (n *Node) handshake(shard placement.ShardID) handshake {
	c := &n.config
	return handshake{
		Format: formatTag * int(format.Oldest), Formats: [2]format.Version{format.Oldest, c.newestFormat()}, Version: c.Version,
		Node: c.ID, ProcessID: n.processID, Kafka: c.Kafka, RESP: c.RESP, Zone: c.Zone, Shard: shard,
	}
}

func (g *group) handshake() handshake {
	h := g.node.handshake(g.shard)
	m := g.member.Load()
	if m == nil {
		h.HasData, h.Format = g.ownFormat != 0, formatTag*int(max(g.ownFormat, format.Oldest))
		return h
	}
	h.Format = formatTag * int(m.replica.Format())
	h.Cluster, h.Serving, h.Applied = m.meta.read().cluster, g.serving.Load() != nil, m.replica.Applied()
	return h
}

// report is the handshake in full.
func (g *group) report() handshake {
	m, l := g.member.Load(), g.serving.Load()
	h := g.handshake()
	h.Peers = g.addresses()
	if m == nil {
		h.Recovering = h.Cluster != "" // it has joined this moment
		if g.awaitsVoters.Load() != nil {
			h.Problem = g.notJoined().Error()
		}
		return h
	}
	h.Voters = voters(g.servers())
	if view := g.leaders.current(); view.leader == "" {
		h.Leaderless, h.LogEnd = time.Since(view.since), new(logEndOf(m.raft.Load()))
	}
	f := m.meta.read()
	h.Term, h.Last = m.meta.term(), m.replica.Journal().Last()
	h.Serving = l != nil && l.term == h.Term
	h.Founding = f.founder && f.snapshot.term == foundingTerm && h.Last == f.snapshot.index
	h.Established = f.snapshot.term > foundingTerm || h.Applied > f.snapshot.index
	h.Recovering, h.Unfit, h.Disk = m.recovering(), g.unfit(m) != nil, m.diskUse()
	h.Digests, h.Problem, h.SyncTime = m.replica.Digests(), g.warning(m, h.Disk), m.logs.syncs.latest()
	return h
}

func (h handshake) write(w io.Writer) error {
	text, err := json.Marshal(h)
	if err == nil && len(text) > 1<<16-1 {
		err = fmt.Errorf("a handshake of %d bytes is too long", len(text))
	}
	if err == nil {
		_, err = w.Write(append(binary.BigEndian.AppendUint16([]byte(handshakeMagic), uint16(len(text))), text...))
	}
	return err
}

var errNoNode = errors.New("it does not answer as a fanlog node does: check that this is its --raft address, and that either all nodes have --raft-cert or none")

// readHandshake reads not a byte more.
func readHandshake(r io.Reader) (h handshake, err error) {
	head := make([]byte, len(handshakeMagic)+2)
	if _, err := io.ReadFull(r, head); err != nil {
		return h, err
	}
	length, ours := bytes.CutPrefix(head, []byte(handshakeMagic))
	if !ours {
		return h, errNoNode
	}
	text := make([]byte, binary.BigEndian.Uint16(length))
	if _, err := io.ReadFull(r, text); err != nil {
		return h, err
	}
	if json.Unmarshal(text, &h) != nil || checkID(h.Node) != nil {
		return handshake{}, errNoNode
	}
	return h, nil
}

// incompatibility returns why two nodes cannot work together, if they cannot.
func (h handshake) incompatibility(other handshake) error {
	switch {
	case other.activeFormat() > h.newestFormat() || other.oldestFormat() > h.newestFormat():
		return api.ErrInvalid.Withf("node %q runs fanlog %.40q, whose format is newer than node %q can read: upgrade that", other.Node, other.Version, h.Node)
	case h.activeFormat() > other.newestFormat() || h.oldestFormat() > other.newestFormat():
		return other.incompatibility(h)
	case other.Node == h.Node && other.ProcessID != h.ProcessID:
		return api.ErrExists.Withf("two running nodes have the id %q: give each its own --node", h.Node)
	case h.Cluster != "" && other.Cluster != "" && other.Cluster != h.Cluster:
		return api.ErrInvalid.Withf("node %q has the data folder of cluster %.40s, but node %q is in cluster %.40s: check --data and --peers",
			h.Node, h.Cluster, other.Node, other.Cluster)
	case h.HasData && other.Cluster != "":
		return api.ErrInvalid.Withf("node %q has data of its own, so it can only be a cluster's first member, and node %q is in one already: give it an empty data folder", h.Node, other.Node)
	case other.HasData && h.Cluster != "":
		return other.incompatibility(h)
	}
	return nil
}

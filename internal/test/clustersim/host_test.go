package clustersim

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/cluster"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// host is a machine with a disk, which runs one node. The world's lock guards it.
type host struct {
	id, address string
	zone        string
	disk        *disk.Sim
	process     *process // nil while it is down
	// old is set while it runs the release of format 1.
	old bool

	// syncTimes and limits are the faults of its disk. The worst of each counts.
	syncTimes []time.Duration
	limits    []int64
	// flipped names the files in which a bit has flipped, since the folder was last empty.
	flipped []string
	// copying is set while it may lack data that it once had: from when its folder, or a shard's, is new
	// or its disk full, until it is ready.
	copying bool
}

// isLost reports whether the host counts against the copies that a cluster may lose.
func (h *host) isLost() bool { return h.copying || len(h.flipped) > 0 }

// process is one life of a node. The world's lock guards it.
type process struct {
	host *host
	port *port
	// alive ends when it is killed. Whatever it does from then on reaches nobody.
	alive context.Context
	die   context.CancelFunc
	// ended is closed once its node has stopped.
	ended chan struct{}

	node    *cluster.Node                     // nil until it has started
	serving map[broker.ShardID]*broker.Broker // the last of each shard that was given clients
	// doomed is set once a fault is bound to end it, and wasFull if its disk has had a limit.
	doomed, wasFull bool
}

// addHost makes a machine with an empty disk. The caller holds the lock, as for the methods below.
func (w *world) addHost(old bool) *host {
	n := len(w.hosts)
	h := &host{id: string(rune('a' + n)), address: fmt.Sprintf("127.0.0.1:%d", 7001+n), old: old}
	if w.settings.zones > 0 {
		h.zone = fmt.Sprint("zone", n%w.settings.zones)
	}
	w.hosts = append(w.hosts, h)
	w.replaceDisk(h)
	return h
}

func (w *world) replaceDisk(h *host) {
	w.disks++
	h.disk, h.flipped, h.copying = disk.NewSim(w.seed<<8+w.disks), nil, true
	w.tuneDisk(h)
}

func (w *world) syncTime(h *host) time.Duration {
	longest := w.settings.syncTime
	for _, d := range h.syncTimes {
		longest = max(longest, d)
	}
	return longest
}

func (w *world) tuneDisk(h *host) {
	h.disk.SetSyncTime(w.syncTime(h))
	capacity := int64(-1)
	for _, limit := range h.limits {
		if capacity < 0 || limit < capacity {
			capacity = limit
		}
	}
	h.disk.SetCapacity(capacity)
}

// start runs the host's node, unless it runs.
func (w *world) start(h *host) {
	if h.process != nil || w.running.Err() != nil {
		return
	}
	p := &process{host: h, port: w.network.listen(h.address), ended: make(chan struct{}), wasFull: len(h.limits) > 0}
	p.alive, p.die = context.WithCancel(context.Background())
	p.serving = map[broker.ShardID]*broker.Broker{}
	h.process = p
	config := cluster.Config{
		ID: h.id, Listener: p.port, Dial: p.port.dial, Peers: map[string]string{h.id: h.address},
		Zone: h.zone, RebuildAfter: w.settings.rebuildAfter, MoveRate: w.settings.moveRate,
		Broker: broker.Options{
			Disk: h.disk, Logger: slog.New(logHandler{hear: func(r slog.Record) { w.hear(p, r) }}),
			PushDialer: w.endpoint.Dialer(),
			MinFree:    minFree, SegmentBytes: w.settings.segmentBytes, CheckpointBytes: w.settings.checkpointBytes, PublishWeight: w.settings.publishWeight,
		},
		Lead: func(b *broker.Broker) error {
			w.locked(func() {
				p.serving[b.ID()] = b
				w.noteLeader(b.ID(), h)
			})
			return nil
		},
		Admit: func(client cluster.Forwarded) (func(net.Conn), error) { return greeter(client.Shard), nil },
	}
	if w.settings.shards > 0 {
		config.Broker.Audit = new(api.AuditConfig)
	}
	if h.old {
		config.Broker.Format = format.V1
	}
	for _, member := range w.members {
		config.Peers[member.id] = member.address
	}
	w.notef(byFault, "%s starts, old: %v", h.id, h.old)
	w.processes.Go(func() { w.supervise(p, config) })
}

// kill ends the host's process at once. With a power cut, the disk loses some of what was not synced.
func (w *world) kill(h *host, powerCut bool) {
	if p := h.process; p != nil {
		p.die()
		p.port.unplug(powerCut)
		h.process = nil
	}
	if powerCut {
		h.disk = h.disk.Reboot()
	} else {
		h.disk = h.disk.Restart()
	}
}

// supervise runs a node, and acts as an operator would if that stops by itself.
func (w *world) supervise(p *process, config cluster.Config) {
	node, err := cluster.Start(config)
	if err == nil {
		w.locked(func() { p.node = node })
		w.watch(p)
		err = node.Close()
	}
	close(p.ended)
	w.mu.Lock()
	defer w.mu.Unlock()
	h := p.host
	if h.process != p || p.doomed {
		return
	}
	w.notef(byCheck, "%s has stopped: %v", h.id, err)
	w.kill(h, false)
	switch {
	case h.explains(err):
		w.notef(byFault, "%s is emptied, as it has named damage", h.id)
		w.replaceDisk(h)
	case h.old && w.isRemoved(h) && strings.Contains(fmt.Sprint(err), "whose format is newer"): // which no longer waits for it
	case !p.wasFull || !errors.Is(err, disk.ErrFull) && !errors.Is(err, api.ErrDiskFull):
		w.failf("node %s has stopped for no fault of its disk: %v", h.id, err)
	}
	w.startSoon(h)
}

// startSoon does nothing if another fault has taken the host over meanwhile.
func (w *world) startSoon(h *host) {
	crashed := h.disk
	time.AfterFunc(time.Second, func() {
		w.locked(func() {
			if h.disk == crashed {
				w.start(h)
			}
		})
	})
}

var outerFolders = regexp.MustCompile(`^(shards/\d+/|control/)?(incoming/)?`)

// explains reports whether an error names damage in a file in which a bit has flipped.
func (h *host) explains(err error) bool {
	text := strings.ToLower(fmt.Sprint(err))
	return slices.ContainsFunc(h.flipped, func(name string) bool {
		// Drafts, copies and the journal's files are renamed, and a folder's format may read as a newer one.
		name = strings.ToLower(outerFolders.ReplaceAllString(name, ""))
		stem := name[:strings.IndexAny(name+".", "./")]
		return strings.Contains(text, stem) && (stem == "format" || strings.Contains(text, "damaged"))
	})
}

const watchInterval = 250 * time.Millisecond

// watch notes when a node has caught up, until it stops or is killed.
func (w *world) watch(p *process) {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for {
		select {
		case <-p.node.Done():
			return
		case <-p.alive.Done():
			return
		case <-ticker.C:
		}
		var awaited bool
		w.locked(func() { awaited = p.host.copying && len(p.host.limits) == 0 })
		if !awaited || p.node.Ready() != nil || !w.hasAllReplicas(p) {
			continue
		}
		w.locked(func() {
			if h := p.host; h.process == p && len(h.limits) == 0 {
				h.copying = false
				w.notef(byCheck, "%s is ready", h.id)
			}
		})
	}
}

// hasAllReplicas adds to readiness, which leaves out a shard without a leader, and any that is copied again later.
func (w *world) hasAllReplicas(p *process) bool {
	m := p.node.Placement()
	var isBehind bool
	w.locked(func() { isBehind = w.shards[m.LastShard+1] != nil })
	lacks := func(s placement.Shard) bool {
		return slices.Contains(s.Nodes, p.host.id) && (s.State == placement.Creating || p.node.Replica(s.ID) == nil)
	}
	switch {
	case isBehind || slices.ContainsFunc(m.Shards, lacks):
		return false
	case !m.IsUsed():
		return true
	}
	status, err := p.node.Status(p.alive)
	return err == nil && slices.ContainsFunc(status.Members, func(m api.ClusterMember) bool { return m.ID == p.host.id && m.Problem+m.Warning == "" })
}

// terminate asks a node to stop, and kills it if a faulty disk or network holds it up. It takes the lock.
func (w *world) terminate(h *host) {
	var p *process
	var node *cluster.Node
	w.locked(func() {
		w.notef(byFault, "%s is told to stop", h.id)
		p = h.process
		if p != nil {
			p.doomed, node = true, p.node
		}
	})
	if node != nil {
		go node.Close() // whose result the supervisor gets too
		select {
		case <-p.ended:
		case <-time.After(3 * time.Second):
		}
	}
	w.locked(func() { w.kill(h, false) })
}

// hear takes a node's log record, and tells the faults that wait for a delicate moment.
func (w *world) hear(p *process, r slog.Record) {
	if p.alive.Err() != nil {
		return
	}
	text := recordText(r)
	w.notef(p.host.id, "%v %s", r.Level, text)
	id := shardOf(r)
	w.noteVoters(p, id, text)
	w.spring(id, text)
	if r.Level < slog.LevelInfo {
		return
	}
	if strings.HasPrefix(text, "a replica cannot be opened") || strings.HasPrefix(text, "cannot store a change of the accounts") {
		w.emptyIfDamaged(p, text)
	}
	if strings.Contains(text, "digest differs") {
		// It will copy the data again, which would hide that from the last comparison.
		w.failf("node %s has applied the same entries to another state: %s", p.host.id, text)
	}
	if mends := strings.Contains(text, "definition") && strings.Contains(text, "of the namespace's"); mends && (!w.settings.realigns || r.Level == slog.LevelError) {
		// Mending would hide that too.
		w.failf("node %s finds that slices differ, although none has lost its history: %s", p.host.id, text)
	}
	if strings.HasPrefix(text, "the cluster has a leader leader="+p.host.id) {
		if id == broker.RootShard {
			w.elected.Store(p.host)
		}
		offer(w.elections, p.host)
	}
	offer(w.remarks, p.host)
}

// emptyIfDamaged acts as an operator would for a node that goes on without a replica, or without its copy of the control state.
func (w *world) emptyIfDamaged(p *process, complaint string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if h := p.host; h.process == p && !p.doomed && h.explains(errors.New(complaint)) {
		w.notef(byFault, "%s is emptied, as it has named damage", h.id)
		w.kill(h, false)
		w.replaceDisk(h)
		w.startSoon(h)
	}
}

// offer gives a host to a goroutine that is waiting for one, if any is.
func offer(to chan<- *host, h *host) {
	select {
	case to <- h:
	default:
	}
}

package brokertest

import (
	"errors"
	"os"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/client"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/resp"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

// target is one way of reaching a broker.
type target struct {
	name    string
	disk    bool
	network bool
	// killed restarts from the files as they are while the broker still runs.
	killed bool
	// replicated has two replicas, and restarts by making the other one lead.
	replicated bool
	// shards, unless zero, are the default namespace's own.
	shards int
	// bare is wide without a [lens].
	bare bool
}

var (
	memory         = target{name: "memory"}
	disk           = target{name: "disk", disk: true}
	killed         = target{name: "killed", disk: true, killed: true}
	network        = target{name: "network", network: true}
	networkOnDisk  = target{name: "network", network: true, disk: true}
	replicated     = target{name: "replicated", disk: true, replicated: true}
	wide           = target{name: "wide", shards: 3}
	wideKilled     = target{name: "wide", disk: true, killed: true, shards: 3}
	wideNetwork    = target{name: "wide network", network: true, shards: 3}
	wideReplicated = target{name: "wide replicated", disk: true, replicated: true, shards: 3}

	targets        = []target{memory, disk, network, replicated, wide, wideNetwork, wideReplicated}
	durableTargets = []target{disk, killed, networkOnDisk, replicated, wideKilled, wideReplicated}
)

// start opens the broker, and connects to it if the target says so.
func (b *rig) start() {
	defer func() {
		if b.target.shards > 1 && !b.target.bare {
			b.Broker = lens{b.Broker, b.slice(b.target.shards - 1), b.target.shards, b.narrow}
		}
	}()
	stopServer := b.serve()
	if !b.target.network {
		b.stop = stopServer
		return
	}
	b.stop, b.stopServer = stopServer, stopServer
	remote := must(client.Dial(ctx, "pipe:9001", client.Dialer(b.pipes.dial)))
	b.Broker = remote
	b.stop = func() {
		check(remote.Close())
		b.stopServer()
	}
}

// slice returns one of a wide target's.
func (b *rig) slice(index int) api.Broker {
	name := slice.Slice{Index: index, Width: b.target.shards}.Name(api.DefaultNamespace)
	if b.cluster != nil {
		return b.cluster.leader(broker.ShardID(index + 1)).Namespace(name)
	}
	return b.Namespace(name)
}

// serve opens the broker, with a door if the target needs one.
func (b *rig) serve() (stop func()) {
	if b.target.replicated && b.target.shards > 1 {
		return b.leadWide()
	}
	if b.target.replicated {
		return b.pair.lead(b)
	}
	core := must(broker.Open(b.options))
	if _, here := core.Locate(api.DefaultNamespace); here && b.target.shards > 0 {
		check(core.Namespace("").CreateNamespace(ctx, api.DefaultNamespace, api.Placement{Shards: b.target.shards}))
	}
	b.core = core
	if !b.target.network {
		b.Broker = core.Namespace(api.DefaultNamespace)
		return func() { check(core.Close()) }
	}
	others := newRouter(core)
	door, listener := resp.New(core, resp.Options{Router: others}), b.pipes.listen()
	served := later(func() (struct{}, error) { return struct{}{}, door.Serve(listener) })
	return func() {
		others.drain()
		err := door.Shutdown(ctx)
		others.closing.Wait()
		check(errors.Join(err, errorOf(served()), core.Close()))
	}
}

// snapshot copies a data folder whose broker is at rest.
func snapshot(t *testing.T, dir string) string {
	copied := t.TempDir()
	check(os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

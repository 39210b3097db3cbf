package push

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

const (
	// maxRequests bounds those that all of a broker's pushers have under way.
	maxRequests = 4096
	// dialTimeout is for each of a host's addresses, and for the handshake of TLS.
	dialTimeout = 10 * time.Second
)

// Dialer is how pushers reach their endpoints. A nil field stands for the system's.
type Dialer struct {
	Resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
}

// Network is what all of a broker's pushers share.
type Network struct {
	dialer  Dialer
	buffers *budget.Pool
	slots   chan struct{}
}

// NewNetwork returns one whose requests are charged to buffers.
func NewNetwork(d Dialer, buffers *budget.Pool) *Network {
	if d.Resolve == nil {
		d.Resolve = net.DefaultResolver.LookupNetIP
	}
	if d.Dial == nil {
		d.Dial = new(net.Dialer).DialContext
	}
	return &Network{d, buffers, make(chan struct{}, maxRequests)}
}

// admit waits until there is room for a request of so many bytes, and reports false if ctx ends first.
func (n *Network) admit(ctx context.Context, bytes int) (release func(), ok bool) {
	select {
	case n.slots <- struct{}{}:
	case <-ctx.Done():
		return nil, false
	}
	account := &budget.Account{Pool: n.buffers}
	for !account.Cover(int64(bytes)) {
		if !budget.Pause(ctx) {
			<-n.slots
			return nil, false
		}
	}
	return func() {
		if bytes > budget.Free {
			account.Close()
		}
		<-n.slots
	}, true
}

// dial resolves a name once and connects to the very address that it has judged, so that a
// name which changes in between gains nothing.
func (n *Network) dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, service, _ := net.SplitHostPort(address) // which a transport has joined
	port, _ := strconv.ParseUint(service, 10, 16)
	addresses, err := n.dialer.Resolve(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(addresses, func(a netip.Addr) bool { return !setting.MayPushTo(a) }); i >= 0 {
		return nil, fmt.Errorf("%s resolves to %s, which is link-local or no single host, and so is refused", host, addresses[i].Unmap())
	}
	for _, a := range addresses {
		limited, cancel := context.WithTimeout(ctx, dialTimeout)
		conn, refusal := n.dialer.Dial(limited, network, netip.AddrPortFrom(a.Unmap(), uint16(port)).String())
		cancel()
		if refusal == nil {
			return conn, nil
		}
		err = cmp.Or(err, refusal)
	}
	return nil, cmp.Or(err, fmt.Errorf("%s has no address", host))
}

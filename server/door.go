package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strconv"
	"strings"

	"github.com/fanlog/fanlog/api"
)

// door is one protocol on one listener.
type door struct {
	name        string // also its flag, and its key in the file
	address     string
	defaultPort string
	optional    bool         // nobody has asked for it, so the server starts without it if need be
	listener    net.Listener // nil if the door is shut
	server      interface {
		Serve(net.Listener) error
		Shutdown(context.Context) error
	}
}

func (d *door) listen(bind string) error {
	if d.listener != nil || strings.EqualFold(d.address, Off) {
		return nil
	}
	address, ok := listenAddress(cmp.Or(d.address, d.defaultPort), bind)
	if !ok {
		return api.ErrInvalid.Withf("--%s %.100q is not an address: give a host and a port, such as %s:%s, or a port, or %q",
			d.name, d.address, DefaultBind, d.defaultPort, Off)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("cannot listen on %s for --%s (%w): free that address, pass another with --%[2]s, or turn the listener off with --%[2]s %[4]s",
			address, d.name, withoutAddress(err), Off)
	}
	d.listener = listener
	return nil
}

// withoutAddress is for a message that says the address already.
func withoutAddress(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err
	}
	return err
}

// listenAddress gives the host bind to an address that has none.
func listenAddress(address, bind string) (_ string, ok bool) {
	bind = strings.Trim(bind, "[]")
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = cmp.Or(bind, DefaultBind), address
	}
	_, err = strconv.ParseUint(port, 10, 16)
	return net.JoinHostPort(cmp.Or(host, bind), port), err == nil
}

func (d *door) addr() string {
	if d.listener == nil {
		return ""
	}
	return d.listener.Addr().String()
}

// drain lets requests finish until ctx ends, and then cuts the rest off.
func (d *door) drain(ctx context.Context, logger *slog.Logger) {
	if err := d.server.Shutdown(ctx); err == nil {
		return
	}
	logger.Warn("cutting off the clients that did not finish in time", "door", d.name)
	if server, ok := d.server.(io.Closer); ok {
		server.Close()
	}
}
